#include "core/fitting/fit.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/data/tree_masks.hpp"
#include "core/fitting/fit_runner.hpp"
#include "core/messages.hpp"
#include "core/stopwatch.hpp"

namespace gptape {
namespace {

// Trees of a group run together, each with the fast memory that the largest one needs.
unsigned group_of(unsigned uses) { return std::bit_width(uses | 7U); }

// Either sign, and a quarter to four times the size.
double scattered(double value, std::uint64_t random) {
  const double size = value != 0 && std::isfinite(value) ? std::abs(value) : 1;
  return (random % 2 == 0 ? size : -size) * std::exp2(static_cast<double>(random) * 0x1p-62 - 2);
}

// Fits each tree from each of its starts, and keeps the constants of least loss.
template <class T>
class Fitter {
 public:
  Fitter(Backend& backend, const Request& request, const FitTape<T>& tape, Scaling scaling, const FitOptions& options,
         std::span<double> constants)
      : population_(request.population),
        tape_(tape),
        options_(options),
        constants_(constants),
        least_losses_(population_.size(), INFINITY),
        runner_(backend, request, tape, scaling) {
    if (!request.tree_masks.empty()) masks_.emplace(request.dataset, request.tree_masks, population_.size(), false);
  }

  // Gives the device's time.
  double run() {
    std::array<std::vector<std::uint32_t>, kMaxFittedConstants + 1> by_uses;
    for (std::uint32_t tree = 0; tree < population_.size(); ++tree) by_uses[tape_.shapes[tree].uses].push_back(tree);

    // The longest trials go first, so that short ones fill the gaps at a launch's end.
    for (unsigned uses = kMaxFittedConstants; uses > 0; --uses) {
      if (group_of(uses) != group_of(batch_.most_uses)) run_batch();
      for (const std::uint32_t tree : by_uses[uses]) add_trials(tree);
    }
    run_batch();
    return runner_.device_seconds();
  }

 private:
  // Calls visit(constant, parameter) for each of a tree's free constants.
  void for_each_free(std::uint32_t tree, const auto& visit) const {
    for (std::size_t at = population_.first_constant(tree); at < population_.first_constant(tree + 1); ++at) {
      if (tape_.parameter_of[at] != FitTape<T>::kHeld) visit(at, tape_.parameter_of[at]);
    }
  }

  void add_trials(std::uint32_t tree) {
    std::array<double, kMaxFittedConstants> room;
    const std::span start(room.data(), tape_.shapes[tree].parameters);
    for (std::size_t restart = 0; restart <= options_.restarts; ++restart) {
      for_each_free(tree, [&](std::size_t constant, unsigned parameter) {
        start[parameter] = static_cast<T>(population_.packed().constants[constant]);
      });
      if (restart > 0) scatter(start, tree, restart);
      runner_.add(batch_, tree, start, masks_ ? (*masks_)[tree] : Mask());
      if (runner_.is_full(batch_)) run_batch();
    }
  }

  // The draws depend on what the tree is, and not on its place in the request.
  void scatter(std::span<double> start, std::uint32_t tree, std::size_t restart) const {
    const auto code = tape_.tape.code_of(tape_.tape.programs[tree]);
    const std::uint64_t seed = XXH3_64bits_withSeed(code.data(), code.size_bytes(), options_.seed);
    for (std::size_t parameter = 0; parameter < start.size(); ++parameter) {
      const std::array key{restart, parameter};
      start[parameter] = static_cast<T>(scattered(start[parameter], XXH3_64bits_withSeed(&key, sizeof key, seed)));
    }
  }

  void run_batch() {
    if (batch_.trials.empty()) return;
    const std::span<const double> all_values = runner_.fit(batch_, options_.iterations);
    for (std::size_t trial = 0; trial < batch_.trials.size(); ++trial) {
      const std::uint32_t tree = batch_.trees[trial];
      const auto values = all_values.subspan(batch_.trials[trial].values);
      if (!(values[0] < least_losses_[tree])) continue;
      least_losses_[tree] = values[0];
      for_each_free(tree,
                    [&](std::size_t constant, unsigned parameter) { constants_[constant] = values[1 + parameter]; });
    }
    batch_ = {};
  }

  const Population& population_;
  const FitTape<T>& tape_;
  const FitOptions& options_;
  std::span<double> constants_;
  std::vector<double> least_losses_;
  std::optional<TreeMasks> masks_;
  TrialBatch batch_;  // Outlives the runner's jobs.
  FitRunner<T> runner_;
};

template <class T>
Fit fit_in_type(Backend& backend, const Request& request, const Scoring& scoring, const FitOptions& options) {
  const Population& population = request.population;
  const std::span<const double> given = population.packed().constants;
  Fit fit{{given.begin(), given.end()}, evaluate(backend, request, scoring)};

  const Stopwatch compiling;
  const FitTape<T> tape = compile_for_fit<T>(population, options, scoring.reads_logits());
  fit.scores.compile_seconds += compiling.seconds();
  const Scaling scaling = scoring.linear_scaling     ? Scaling::kBest
                          : scoring.is_correlation() ? Scaling::kRising
                                                     : Scaling::kNone;
  fit.scores.device_seconds += Fitter<T>(backend, request, tape, scaling, options, fit.constants).run();

  const Population fitted = population.with_constants(fit.constants);
  const Scores after =
      evaluate(backend, {request.dataset, request.rows, fitted, request.options, request.tree_masks}, scoring);
  fit.scores.compile_seconds += after.compile_seconds;
  fit.scores.device_seconds += after.device_seconds;

  for (std::size_t tree = 0; tree < population.size(); ++tree) {
    Score& score = fit.scores.trees[tree];
    if (scoring.is_better(after.trees[tree].fitness, score.fitness)) {
      score = after.trees[tree];
    } else {
      std::ranges::copy(population[tree].constants, fit.constants.data() + population.first_constant(tree));
    }
    if (tape.shapes[tree].is_past_limit && score.status == Status::kOk) score.status = Status::kTooManyConstants;
  }
  return fit;
}

}  // namespace

Fit fit_constants(Backend& backend, const Request& request, const Scoring& scoring, const FitOptions& options) {
  if (options.iterations > kMaxFitIterations) {
    refuse("iterations is {}; the limit is {}", options.iterations, kMaxFitIterations);
  }
  if (options.restarts > kMaxFitRestarts) refuse("restarts is {}; the limit is {}", options.restarts, kMaxFitRestarts);
  return with_type(request.dataset.shape.precision,
                   [&]<class T>(T) { return fit_in_type<T>(backend, request, scoring, options); });
}

}  // namespace gptape
