#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/data/dataset.hpp"
#include "core/scoring/losses.hpp"

namespace gptape {

enum class Metric : std::uint8_t {
  kMse,
  kRmse,
  kMae,
  kNmse,
  kR2,
  kPearson,
  kMaxError,
  kHuber,
  kLogLoss,
  kAccuracy,
  kSpearman,
  kGplearnSpearman
};

struct Scoring {
  Metric metric = Metric::kMse;
  bool linear_scaling = false;
  double huber_delta = 1;

  // Whether it depends on the target beyond the residuals.
  [[nodiscard]] bool needs_target() const {
    using enum Metric;
    return linear_scaling || !(metric <= kMae || metric == kMaxError || metric == kHuber);
  }
  [[nodiscard]] bool reads_logits() const { return metric == Metric::kLogLoss || metric == Metric::kAccuracy; }
  [[nodiscard]] bool is_correlation() const { return metric == Metric::kPearson || metric >= Metric::kSpearman; }
  [[nodiscard]] bool is_better(double fitness, double other) const;
};

// Only a fit gives kTooManyConstants, and with it the fitness of the tree as it was.
enum class Status : std::uint8_t { kOk, kNonFinite, kInvalid, kTooManyConstants };

struct Score {
  Status status;
  double fitness;
  double slope = 1;
  double intercept = 0;
};

// What a tree gets that cannot be scored.
Score worst(Metric metric, Status status);

// Turns a tree's sums into its score. Where the sums show overflow, underflow or cancellation, it moves the
// tree's Line instead, and asks for a careful pass with that.
class Judge {
 public:
  // What is known of one tree between passes.
  struct Case {
    Line line;
    Reduction next = Reduction::kCareful;
    std::uint8_t passes = 0;
    bool is_constant = false;
    bool has_overflowed = false;
    bool is_lifted = false;
    bool is_refined = false;  // The line has been through the predictions' mean, with their slope.
    bool is_fitted = false;   // The line is final; only its residuals are still wanted.
  };

  // Refuses a metric that the target leaves undefined.
  Judge(const Scoring& scoring, Precision precision, const TargetSummary& target, std::size_t rows);

  [[nodiscard]] Case first_case() const;
  [[nodiscard]] const Loss& loss() const { return loss_; }

  // `sums` come from a pass with the tree's `next` and `line`.
  std::optional<Score> weigh(Case& tree, std::span<const double> sums) const;

 private:
  [[nodiscard]] bool has_losses() const { return metric_ >= Metric::kMaxError; }
  [[nodiscard]] bool fits_line() const { return linear_scaling_ || metric_ == Metric::kPearson; }
  [[nodiscard]] double total_weight(const Case& tree) const { return target_.weight * tree.line.weight_scale; }
  std::optional<Score> weigh_residuals(Case& tree, double sum) const;
  std::optional<Score> weigh_moments(Case& tree, std::span<const double> sums) const;
  std::optional<Score> weigh_losses(Case& tree, double sum) const;
  [[nodiscard]] double from_mean_error(long double error) const;
  [[nodiscard]] Score scaled_score(double fitness, const Case& tree) const;
  [[nodiscard]] Score checked(Score score) const;

  Metric metric_;
  bool linear_scaling_;
  Loss loss_;
  bool is_float64_;
  TargetSummary target_;
  double least_trusted_sum_;
};

}  // namespace gptape
