#pragma once

#include <span>
#include <vector>

#include "core/evaluator.hpp"
#include "core/fitting/fit_tape.hpp"

namespace gptape {

// Trials that run together, as the host describes them.
struct TrialBatch {
  std::vector<std::uint32_t> trees;
  std::vector<Trial> trials;
  std::vector<double> starts;  // Laid out as Solve::values.
  HostArray<std::uint8_t> masks;
  std::size_t sums = 0;  // The doubles that all trials need, for one chunk of rows.
  std::size_t room = 0;
  double cost = 0;  // For one row.
  std::uint8_t most_uses = 0;
  std::uint8_t most_depth = 0;
};

// Runs fits on a device, in launches of bounded time and memory. No result depends on how trials are batched.
// All arguments of the constructor must outlive the runner.
template <class T>
class FitRunner {
 public:
  FitRunner(Backend& backend, const Request& request, const FitTape<T>& tape, Scaling scaling);

  // Adds a trial that starts at `parameters`. `mask` is empty, or as from TreeMasks.
  void add(TrialBatch& batch, std::uint32_t tree, std::span<const double> parameters, Mask mask) const;
  [[nodiscard]] bool is_full(const TrialBatch& batch) const;

  // Gives Solve::values after so many steps, valid until the next call.
  std::span<const double> fit(const TrialBatch& batch, std::size_t iterations);
  // Gives the sums at the trials' starts, likewise.
  std::span<const double> sums_at_start(const TrialBatch& batch);

  [[nodiscard]] double device_seconds() const { return queue_->device_seconds(); }

 private:
  void begin(const TrialBatch& batch);
  void linearize(const TrialBatch& batch);
  void aim(Linearization<T>& job, std::size_t first_row);

  const Request& request_;
  const FitTape<T>& tape_;
  double launch_budget_;
  std::size_t chunks_;
  std::vector<std::uint16_t> used_columns_;

  Backend::QueueLease queue_;
  Linearization<T> linearization_;
  Solve solve_;
  Gather<T> gather_;
  double* spare_sums_ = nullptr;
};

}  // namespace gptape
