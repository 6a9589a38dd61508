#include "core/scoring/runner.hpp"

#include <algorithm>

#include "core/scoring/staging.hpp"

namespace gptape {
namespace {

constexpr std::size_t kFoldedBytes = std::size_t{32} << 20;

}  // namespace

template <class T>
Runner<T>::Runner(Backend& backend, const Dataset& dataset, const Selection& rows, const Tape<T>& tape,
                  const RunOptions& options)
    : dataset_(dataset),
      rows_(rows),
      tape_(tape),
      options_(options),
      tiles_(tiles_for<T>(rows.count)),
      launch_budget_(launch_budget(backend, kPrecisionOf<T>)),
      queue_(backend.lease_queue()) {
  common_.code = send<Instruction<T>>(*queue_, Scratch::kCode, tape.code);
  common_.spills = tape.spills;
  common_.math = options.math;
  common_.target_column = static_cast<std::uint32_t>(dataset.shape.features);
  common_.weighted = dataset.shape.has_weights;
  if (!rows.indices.empty() || !tape.prelude.empty()) send_staging_lists();
}

template <class T>
void Runner<T>::send_staging_lists() {
  used_columns_ = used_columns<T>(tape_.code, dataset_.shape);
  gather_ = prepare_gather<T>(*queue_, dataset_, rows_, used_columns_);

  for (const Program& program : tape_.prelude) prelude_starts_.push_back(program.start);
  device_prelude_starts_ = send<std::uint32_t>(*queue_, Scratch::kPreludeStarts, prelude_starts_);
}

// A range is a whole number of folds, so a batch takes as many programs as the shortest range allows, and
// then the longest range that those programs allow.
template <class T>
typename Runner<T>::Batch Runner<T>::plan_batch(std::span<const std::uint32_t> numbers, std::size_t first,
                                                std::size_t result_bytes, std::size_t most_programs) {
  const std::size_t fewest_tiles = std::min(tiles_, kFoldSpan);
  const double cost_per_tile = launch_budget_ / kTileRows<T>;
  most_programs = std::min({most_programs, numbers.size() - first, kResultBytes / (result_bytes * fewest_tiles)});

  const auto& cheapest = tape_.prelude.empty() ? tape_.programs : tape_.sharing_programs;
  const auto cost_limit = static_cast<std::uint64_t>(cost_per_tile) / fewest_tiles;
  std::uint64_t plain_cost = 0;
  std::uint64_t sharing_cost = 0;
  Batch batch{.first = first, .count = 0, .tiles_per_range = 0, .shares = false, .launch = common_};
  do {
    plain_cost += tape_.programs[numbers[first + batch.count]].cost;
    sharing_cost += cheapest[numbers[first + batch.count]].cost;
  } while (++batch.count < most_programs && sharing_cost < cost_limit);

  // A few programs, as in a second pass, do not repay the whole prelude.
  sharing_cost += static_cast<std::uint64_t>(total_cost(tape_.prelude));
  batch.shares = sharing_cost < plain_cost;
  const std::uint64_t cost = std::min(sharing_cost, plain_cost);

  Launch<T>& launch = batch.launch;
  launch.width = static_cast<std::uint32_t>(dataset_.shape.width() + (batch.shares ? tape_.prelude.size() : 0));
  std::size_t tiles =
      std::min(static_cast<std::size_t>(cost_per_tile) / cost, kResultBytes / (result_bytes * batch.count));
  if (batch.shares || !rows_.indices.empty()) tiles = std::min(tiles, kStagedBytes / (launch.width * kTileBytes));
  const std::size_t ranges = ceil_div(tiles_, std::max(tiles / kFoldSpan * kFoldSpan, kFoldSpan));
  batch.tiles_per_range = std::min(tiles_, ceil_div(tiles_, ranges * kFoldSpan) * kFoldSpan);

  const auto& programs = batch.shares ? tape_.sharing_programs : tape_.programs;
  starts_.resize(batch.count);
  for (std::size_t index = 0; index < batch.count; ++index) starts_[index] = programs[numbers[first + index]].start;
  launch.starts = send<std::uint32_t>(*queue_, Scratch::kStarts, starts_);
  launch.programs = static_cast<std::uint32_t>(batch.count);
  launch.mean_cost = static_cast<std::uint32_t>(cost / batch.count);
  return batch;
}

// Points the batch's launch at its tiles: the dataset's own, or a staged copy that has the selected rows and
// the shared subtrees.
template <class T>
void Runner<T>::aim_at_range(Batch& batch, std::size_t first_tile) {
  Launch<T>& launch = batch.launch;
  const std::size_t first_row = first_tile * kTileRows<T>;
  const std::size_t tile_size = launch.width * kTileRows<T>;
  launch.rows = std::min(rows_.count - first_row, batch.tiles_per_range * kTileRows<T>);
  const double work = static_cast<double>(launch.mean_cost) * launch.programs * static_cast<double>(launch.rows);
  queue_->pace(kLaunchSeconds * work / launch_budget_, options_.is_cancelled);
  if (!batch.shares && rows_.indices.empty()) {
    launch.tiles = static_cast<const T*>(dataset_.tiles.get()) + first_tile * tile_size;
    return;
  }

  launch.tiles = gather_.tiles = scratch<T>(*queue_, Scratch::kTiles, batch.tiles_per_range * tile_size);
  gather_.width = launch.width;
  gather_.first = first_row;
  gather_.rows = launch.rows;
  queue_->run(gather_);
  if (!batch.shares) return;

  Launch<T> prelude = launch;
  prelude.starts = device_prelude_starts_;
  prelude.programs = static_cast<std::uint32_t>(tape_.prelude.size());
  prelude.mean_cost = static_cast<std::uint32_t>(total_cost(tape_.prelude)) / prelude.programs;
  prelude.reduction = Reduction::kPredictions;
  prelude.stopped = nullptr;
  prelude.predictions = gather_.tiles + dataset_.shape.width() * kTileRows<T>;
  prelude.program_stride = kTileRows<T>;
  prelude.tile_stride = tile_size;
  queue_->run(prelude);
}

template <class T>
std::vector<double> Runner<T>::reduce(Reduction reduction, const Loss& loss, Items items, std::span<const Line> lines) {
  const std::size_t count = sum_count(reduction);
  const std::size_t bytes = count * sizeof(double);
  std::size_t most_programs = kFoldedBytes / (bytes * ceil_div(tiles_, kFoldSpan));
  if (!items.masks.empty()) most_programs = std::min(most_programs, ceil_div(kMaskBytes, items.masks[0].size()));
  std::vector<double> sums(items.programs.size() * count);
  for (std::size_t first = 0; first < items.programs.size();) {
    Batch batch = plan_batch(items.programs, first, bytes, most_programs);
    batch.launch.reduction = reduction;
    batch.launch.loss = loss;
    batch.launch.line = lines.front();
    if (reduction == Reduction::kCareful || (reduction == Reduction::kLosses && lines.size() > 1)) {
      batch.launch.lines = send(*queue_, Scratch::kLines, lines.subspan(first, batch.count));
    }
    if (!items.masks.empty()) send_masks(batch, items.masks.subspan(first, batch.count));
    if (options_.stop_early && tiles_ > 1 && reduction != Reduction::kCareful) {
      batch.launch.stopped = scratch<std::uint8_t>(*queue_, Scratch::kStopped, batch.count);
      queue_->clear(batch.launch.stopped, batch.count);
    }
    reduce_batch(batch, std::span(sums).subspan(first * count, batch.count * count));
    first += batch.count;
  }
  return sums;
}

template <class T>
void Runner<T>::send_masks(Batch& batch, std::span<const Mask> masks) {
  masks_.clear();
  for (const Mask mask : masks) masks_.insert(masks_.end(), mask.begin(), mask.end());
  batch.launch.masks = send<std::uint8_t>(*queue_, Scratch::kMasks, masks_);
  batch.launch.mask_stride = masks[0].size();
}

template <class T>
void Runner<T>::reduce_batch(Batch& batch, std::span<double> sums) {
  const std::size_t width = sums.size();
  const bool takes_largest = batch.launch.reduction == Reduction::kLosses && batch.launch.loss.takes_largest();
  const std::size_t folds = ceil_div(tiles_, kFoldSpan);
  const std::size_t tile_rows = std::max(batch.tiles_per_range, ceil_div(folds, kFoldSpan));
  auto* spare = batch.launch.sums = scratch<double>(*queue_, Scratch::kTileResults, tile_rows * width);
  auto* folded = scratch<double>(*queue_, Scratch::kFoldedSums, folds * width);

  for (std::size_t tile = 0; tile < tiles_; tile += batch.tiles_per_range) {
    aim_at_range(batch, tile);
    queue_->run(batch.launch);
    queue_->run(Fold{batch.launch.sums, folded + tile / kFoldSpan * width, tiles_for<T>(batch.launch.rows), width,
                     takes_largest});
    if (batch.launch.masks != nullptr) batch.launch.masks = batch.launch.mask_of(0, batch.tiles_per_range);
  }
  folded = fold_rows(*queue_, folded, spare, folds, width, takes_largest);
  std::copy_n(static_cast<const double*>(queue_->read(folded, sums.size_bytes())), width, sums.begin());
}

template <class T>
void Runner<T>::predict(std::span<const std::uint32_t> numbers,
                        const std::function<void(const PredictionBlock<T>&)>& sink) {
  for (std::size_t first = 0; first < numbers.size();) {
    Batch batch = plan_batch(numbers, first, kTileBytes, numbers.size());
    Launch<T>& launch = batch.launch;
    launch.tile_stride = kTileRows<T>;
    for (std::size_t tile = 0; tile < tiles_; tile += batch.tiles_per_range) {
      aim_at_range(batch, tile);
      launch.program_stride = tiles_for<T>(launch.rows) * kTileRows<T>;
      const std::size_t size = batch.count * launch.program_stride;
      launch.predictions = scratch<T>(*queue_, Scratch::kTileResults, size);
      queue_->run(launch);
      const auto* values = static_cast<const T*>(queue_->read(launch.predictions, size * sizeof(T)));
      sink({first, batch.count, tile * kTileRows<T>, launch.rows, values, launch.program_stride});
    }
    first += batch.count;
  }
}

template <class T>
void Runner<T>::store(std::span<const std::uint32_t> numbers, T* predictions, std::size_t stride) {
  for (std::size_t first = 0; first < numbers.size();) {
    if (first > 0) queue_->finish();
    Batch batch = plan_batch(numbers, first, kTileBytes, numbers.size());
    batch.launch.tile_stride = kTileRows<T>;
    batch.launch.program_stride = stride;
    for (std::size_t tile = 0; tile < tiles_; tile += batch.tiles_per_range) {
      aim_at_range(batch, tile);
      batch.launch.predictions = predictions + first * stride + tile * kTileRows<T>;
      queue_->run(batch.launch);
    }
    first += batch.count;
  }
}

template class Runner<float>;
template class Runner<double>;

}  // namespace gptape
