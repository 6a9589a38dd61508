#include "core/fitting/fit_runner.hpp"

#include <algorithm>

#include "core/fitting/solver.hpp"
#include "core/scoring/staging.hpp"

namespace gptape {
namespace {

// A chunk's sums take memory and time to add up, while many chunks let a single tree fill the device.
constexpr std::size_t kFewestChunkRows = 256;
constexpr std::size_t kMostChunks = 512;

std::size_t chunk_rows_for(std::size_t rows) {
  return std::max(std::bit_ceil(ceil_div(rows, kMostChunks)), kFewestChunkRows);
}

}  // namespace

template <class T>
FitRunner<T>::FitRunner(Backend& backend, const Request& request, const FitTape<T>& tape, Scaling scaling)
    : request_(request),
      tape_(tape),
      launch_budget_(launch_budget(backend, kPrecisionOf<T>)),
      chunks_(ceil_div(request.rows.count, chunk_rows_for(request.rows.count))),
      queue_(backend.lease_queue()) {
  const Dataset& dataset = request.dataset;
  linearization_ = {.code = send<Instruction<T>>(*queue_, Scratch::kCode, tape.tape.code),
                    .width = static_cast<std::uint32_t>(dataset.shape.width()),
                    .target_column = static_cast<std::uint32_t>(dataset.shape.features),
                    .weighted = dataset.shape.has_weights,
                    .has_packed_weights = dataset.has_packed_weights,
                    .chunk_rows = chunk_rows_for(request.rows.count)};
  solve_ = {.trials = {.scaling = scaling},
            .owners = send<std::uint8_t>(*queue_, Scratch::kOwners, tape.owners),
            .precision = kPrecisionOf<T>};
  const TargetSummary& target = request.rows.target;
  if (scaling != Scaling::kNone)
    solve_.first_line = {.slope = 0, .intercept = request.tree_masks.empty() ? target.center / target.scale : 0};
  if (request.rows.indices.empty()) return;
  used_columns_ = used_columns<T>(tape.tape.code, dataset.shape);
  gather_ = prepare_gather<T>(*queue_, dataset, request.rows, used_columns_);
  gather_.width = linearization_.width;
}

template <class T>
void FitRunner<T>::add(TrialBatch& batch, std::uint32_t tree, std::span<const double> parameters, Mask mask) const {
  const Program& program = tape_.tape.programs[tree];
  const auto& shape = tape_.shapes[tree];
  const auto narrow = [](std::size_t place) { return static_cast<std::uint32_t>(place); };
  batch.trees.push_back(tree);
  batch.trials.push_back({program.start, narrow(request_.population.first_constant(tree)), narrow(batch.sums),
                          narrow(batch.starts.size()), narrow(batch.room), shape.uses, shape.parameters, shape.depth});
  batch.starts.push_back(0);
  batch.starts.insert(batch.starts.end(), parameters.begin(), parameters.end());
  batch.masks.insert(batch.masks.end(), mask.begin(), mask.end());

  const std::size_t sums = triangle(solve_.trials.columns(shape.uses));
  batch.sums += sums;
  batch.room += solver_room(shape.parameters, shape.uses);
  batch.cost += 6.0 * program.cost + 8.0 * static_cast<double>(sums);
  batch.most_uses = std::max(batch.most_uses, shape.uses);
  batch.most_depth = std::max(batch.most_depth, shape.depth);
}

template <class T>
bool FitRunner<T>::is_full(const TrialBatch& batch) const {
  return (batch.sums * chunks_ + batch.room) * sizeof(double) >= kResultBytes || batch.masks.size() >= kMaskBytes ||
         batch.cost * static_cast<double>(request_.rows.count) >= launch_budget_;
}

template <class T>
std::span<const double> FitRunner<T>::fit(const TrialBatch& batch, std::size_t iterations) {
  begin(batch);
  for (std::size_t step = 0; step <= iterations; ++step) {
    linearize(batch);
    solve_.is_last = step == iterations;
    queue_->run(solve_);
  }
  const std::size_t size = batch.starts.size();
  return {static_cast<const double*>(queue_->read(solve_.values, size * sizeof(double))), size};
}

template <class T>
std::span<const double> FitRunner<T>::sums_at_start(const TrialBatch& batch) {
  begin(batch);
  linearize(batch);
  return {static_cast<const double*>(queue_->read(solve_.trials.sums, batch.sums * sizeof(double))), batch.sums};
}

template <class T>
void FitRunner<T>::begin(const TrialBatch& batch) {
  Trials& trials = solve_.trials;
  trials.count = static_cast<std::uint32_t>(batch.trials.size());
  trials.most_uses = batch.most_uses;
  trials.list = send<Trial>(*queue_, Scratch::kTrials, batch.trials);
  trials.searches = scratch<Search>(*queue_, Scratch::kSearches, trials.count);
  trials.room = scratch<double>(*queue_, Scratch::kSolverRoom, batch.room);
  trials.sums = scratch<double>(*queue_, Scratch::kTileResults, chunks_ * batch.sums);
  spare_sums_ = scratch<double>(*queue_, Scratch::kFoldedSums, ceil_div(chunks_, kFoldSpan) * batch.sums);
  solve_.values = scratch<double>(*queue_, Scratch::kFitValues, batch.starts.size());

  linearization_.trials = trials;
  linearization_.most_depth = batch.most_depth;
  linearization_.sums_stride = batch.sums;
  if (!batch.masks.empty()) linearization_.masks = send<std::uint8_t>(*queue_, Scratch::kMasks, batch.masks);
  linearization_.mask_stride = batch.masks.size() / trials.count;

  Solve setting_up = solve_;
  setting_up.starts = send<double>(*queue_, Scratch::kStarts, batch.starts);
  queue_->run(setting_up);
}

template <class T>
void FitRunner<T>::linearize(const TrialBatch& batch) {
  const std::size_t fewest_rows = std::max(linearization_.chunk_rows, kTileRows<T>);
  auto most_rows = static_cast<std::size_t>(launch_budget_ / batch.cost);
  if (gather_.indices != nullptr) most_rows = std::min(most_rows, kStagedBytes / (gather_.width * sizeof(T)));
  // The trial that fills a batch takes it a little past the budget, which is no reason for a second launch.
  const std::size_t launches = std::max<std::size_t>(request_.rows.count / std::max(most_rows, fewest_rows), 1);
  const std::size_t range = ceil_div(request_.rows.count, launches * fewest_rows) * fewest_rows;

  for (std::size_t first_row = 0; first_row < request_.rows.count; first_row += range) {
    Linearization<T> job = linearization_;
    job.rows = std::min(range, request_.rows.count - first_row);
    const double work = batch.cost * static_cast<double>(job.rows);
    queue_->pace(kLaunchSeconds * work / launch_budget_, request_.options.is_cancelled);
    aim(job, first_row);
    queue_->run(job);
  }
  solve_.trials.sums = fold_rows(*queue_, linearization_.trials.sums, spare_sums_, chunks_, batch.sums);
}

template <class T>
void FitRunner<T>::aim(Linearization<T>& job, std::size_t first_row) {
  job.trials.sums += first_row / job.chunk_rows * job.sums_stride;
  if (job.masks != nullptr) job.masks += first_row / 8;
  if (gather_.indices == nullptr) {
    job.tiles = static_cast<const T*>(request_.dataset.tiles.get()) + first_row * job.width;
    return;
  }
  // Rows that take one launch are gathered once for all steps.
  if (gather_.first != first_row || gather_.rows != job.rows) {
    gather_.first = first_row;
    gather_.rows = job.rows;
    gather_.tiles = scratch<T>(*queue_, Scratch::kTiles, tiles_for<T>(job.rows) * kTileRows<T> * job.width);
    queue_->run(gather_);
  }
  job.tiles = gather_.tiles;
}

template class FitRunner<float>;
template class FitRunner<double>;

}  // namespace gptape
