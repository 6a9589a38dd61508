#include "core/scoring/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/messages.hpp"

namespace gptape {
namespace {

// Scaled by this or its inverse, whatever overflowed or underflowed when squared in float64 no longer does.
constexpr double kRescale = 0x1p600;

// Scaled by this, centred predictions that differ only on the faintest row have a variance that float64 holds.
constexpr double kLift = 0x1p450;

// How many times larger than a difference its terms may be. Sums are good to about 1e-15, and a metric must
// be good to 1e-12 in float64 and 1e-6 in float32.
constexpr double kCancellationLimit64 = 256;
constexpr double kCancellationLimit32 = 1e7;

// Each recentring gains 15 digits, so two settle any tree. This only guarantees an end.
constexpr int kMostPasses = 6;

constexpr double kLeastPlainWeight = 0x1p-20;  // Of all counted rows together.

// Scaled by this, no sum of finite losses overflows.
constexpr double kLossScale = 0x1p-64;

bool is_normalized(Metric metric) { return metric == Metric::kR2 || metric == Metric::kPearson; }

bool is_maximized(Metric metric) { return is_normalized(metric) || metric >= Metric::kAccuracy; }

LossKind loss_of(Metric metric) {
  switch (metric) {
    case Metric::kHuber: return LossKind::kHuber;
    case Metric::kLogLoss: return LossKind::kLogLoss;
    case Metric::kAccuracy: return LossKind::kHit;
    default: return LossKind::kResidual;
  }
}

}  // namespace

bool Scoring::is_better(double fitness, double other) const {
  return is_maximized(metric) ? fitness > other : fitness < other;
}

Score worst(Metric metric, Status status) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {status, is_maximized(metric) ? -kInfinity : kInfinity};
}

Judge::Judge(const Scoring& scoring, Precision precision, const TargetSummary& target, std::size_t rows)
    : metric_(scoring.metric),
      linear_scaling_(scoring.linear_scaling),
      loss_{loss_of(metric_), scoring.huber_delta},
      is_float64_(precision == Precision::kFloat64),
      target_(target),
      // Below this, the terms lost to underflow could matter.
      least_trusted_sum_(64 * static_cast<double>(rows) *
                         (is_float64_ ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min())) {
  if (target_.is_constant && (metric_ == Metric::kNmse || is_normalized(metric_))) {
    refuse("the target is constant on the counted rows, which leaves nmse, r2 and correlations undefined");
  }
  if (scoring.reads_logits() && !target_.is_binary) {
    refuse("log_loss and accuracy need a target of 0 and 1, and a counted row has another value");
  }
  if (scoring.reads_logits() && linear_scaling_) {
    refuse("log_loss and accuracy read a prediction as a logit, which linear scaling would not give");
  }
  if (metric_ == Metric::kHuber && !(loss_.delta > 0 && std::isfinite(loss_.delta))) {
    refuse("huber_delta must be a finite number above 0, not {}", loss_.delta);
  }
}

Judge::Case Judge::first_case() const {
  Case tree{{.slope = 1}, metric_ == Metric::kMae ? Reduction::kMagnitudes : Reduction::kSquares};
  if (has_losses()) tree.next = Reduction::kLosses;
  if (fits_line()) tree = {{.target_scale = target_.scale, .target_center = target_.center}, Reduction::kMoments};

  // The quick reductions take weights as they are stored, which will not do for tiny ones.
  if (target_.has_packed_weights || target_.weight < kLeastPlainWeight) {
    tree.line.has_packed_weights = target_.has_packed_weights;
    tree.line.weight_scale = std::ldexp(1.0, std::clamp(-std::ilogb(target_.weight), 0, 1023));
    tree.next = std::max(tree.next, Reduction::kCareful);
  }
  return tree;
}

std::optional<Score> Judge::weigh(Case& tree, std::span<const double> sums) const {
  if (++tree.passes == 1 && std::isnan(sums[0])) return worst(metric_, Status::kNonFinite);
  if (tree.next == Reduction::kLosses) return weigh_losses(tree, sums[0]);
  const bool was_careful = std::exchange(tree.next, Reduction::kCareful) == Reduction::kCareful;
  if (fits_line()) return weigh_moments(tree, sums);
  return weigh_residuals(tree, sums[!was_careful ? 0 : metric_ == Metric::kMae ? kAbsE : kEE]);
}

std::optional<Score> Judge::weigh_losses(Case& tree, double sum) const {
  if (std::isinf(sum) && !std::exchange(tree.has_overflowed, true)) {
    tree.line.weight_scale *= kLossScale;
    return std::nullopt;
  }
  const double fitness = loss_.takes_largest() ? sum : sum / total_weight(tree);
  return linear_scaling_ ? scaled_score(fitness, tree) : checked({Status::kOk, fitness});
}

std::optional<Score> Judge::weigh_residuals(Case& tree, double sum) const {
  Line& line = tree.line;
  const bool overflowed = std::isinf(sum);
  if (tree.passes > 1 || (!overflowed && sum >= least_trusted_sum_)) {
    const long double scale = static_cast<long double>(line.target_scale) * line.residual_scale;
    return checked(
        {Status::kOk, from_mean_error(sum / (total_weight(tree) * (metric_ == Metric::kMae ? scale : scale * scale)))});
  }
  // For float32 the careful pass's own type has all the range needed.
  if (is_float64_ && overflowed) line.prediction_scale = line.target_scale = 1 / kRescale;
  if (is_float64_ && !overflowed) line.residual_scale = kRescale;
  return std::nullopt;
}

std::optional<Score> Judge::weigh_moments(Case& tree, std::span<const double> sums) const {
  Line& line = tree.line;
  const auto mean = [&](Sum sum) { return sums[sum] / total_weight(tree); };
  if (tree.is_fitted) return scaled_score(from_mean_error(static_cast<long double>(mean(kAbsE)) / target_.scale), tree);

  const bool is_first = tree.passes == 1;
  if (is_first && is_float64_ && (mean(kUU) > kRescale || mean(kUU) < 1 / kRescale)) {
    line.prediction_scale = mean(kUU) > 1 ? 1 / kRescale : kRescale;
    return std::nullopt;
  }

  const double limit = is_float64_ ? kCancellationLimit64 : kCancellationLimit32;
  const double variance = mean(kUU) - mean(kU) * mean(kU);
  if (mean(kUU) > limit * variance && tree.passes < kMostPasses) {
    line.prediction_center += mean(kU);
    return std::nullopt;
  }

  if (target_.has_faint_rows && mean(kUU) < 1 / kRescale && !std::exchange(tree.is_lifted, true)) {
    const double lift = std::min(kLift, 0x1p1023 / line.prediction_scale);
    line.prediction_scale *= lift;
    line.prediction_center *= lift;
    return std::nullopt;
  }

  // Least squares on what the line has left over, which improves the line.
  const bool varies = variance > 0;
  tree.is_constant = !varies;
  const double mean_e = is_first ? target_.mean : mean(kE);
  const double mean_ee = is_first ? target_.variance + mean_e * mean_e : mean(kEE);
  const double covariance = mean(kUE) - mean(kU) * mean_e;
  const double step = varies ? covariance / variance : 0;
  const double squared_error = std::max(mean_ee - mean_e * mean_e - step * covariance, 0.0);
  line.slope += step;
  line.intercept += mean_e - step * mean(kU);

  const bool is_relative = !is_normalized(metric_);
  if (is_relative && varies && !tree.is_refined && mean_ee * (mean(kUU) / variance) > limit * squared_error) {
    const double center = line.prediction_center + mean(kU);
    line.intercept += line.slope * (center - line.prediction_center);
    line.prediction_center = center;
    tree.is_refined = true;
    return std::nullopt;
  }
  if (has_losses()) {
    tree.next = Reduction::kLosses;
    line.residual_scale = 1 / line.target_scale;
    return std::nullopt;
  }
  if (metric_ == Metric::kMae) {
    tree.is_fitted = true;
    return std::nullopt;
  }

  if (metric_ != Metric::kPearson) {
    const long double scale = target_.scale;
    return scaled_score(from_mean_error(squared_error / (scale * scale)), tree);
  }
  const double r = varies ? std::clamp(line.slope * std::sqrt(variance) / std::sqrt(target_.variance), -1.0, 1.0) : 0;
  return linear_scaling_ ? scaled_score(std::abs(r), tree) : checked({Status::kOk, r});
}

// `error` is the mean of the residuals' magnitudes for mae, and of their squares otherwise.
double Judge::from_mean_error(long double error) const {
  const auto relative = [&] { return error * target_.scale * target_.scale / target_.variance; };
  switch (metric_) {
    case Metric::kRmse: return static_cast<double>(std::sqrt(error));
    case Metric::kNmse: return static_cast<double>(relative());
    case Metric::kR2: return static_cast<double>(1 - relative());
    default: return static_cast<double>(error);
  }
}

// Any slope fits a constant prediction; it keeps a slope of 1.
Score Judge::scaled_score(double fitness, const Case& tree) const {
  const Line& line = tree.line;
  const long double target_scale = line.target_scale;
  const long double slope = tree.is_constant ? 1 : line.slope / target_scale * line.prediction_scale;
  const long double center = static_cast<long double>(line.prediction_center) / line.prediction_scale;
  const long double intercept = line.target_center / target_scale - slope * center + line.intercept / target_scale;
  return checked({Status::kOk, fitness, static_cast<double>(slope), static_cast<double>(intercept)});
}

Score Judge::checked(Score score) const {
  const bool is_finite = std::isfinite(score.fitness) && std::isfinite(score.slope) && std::isfinite(score.intercept);
  return is_finite ? score : worst(metric_, Status::kNonFinite);
}

}  // namespace gptape
