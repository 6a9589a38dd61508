#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/backend.hpp"
#include "core/data/dataset.hpp"
#include "core/tape/tape.hpp"

namespace gptape {

struct RunOptions {
  Math math = Math::kAccurate;
  // Neither shortcut changes a result.
  bool stop_early = true;
  bool share_subtrees = true;
  // Asked between launches.
  std::function<bool()> is_cancelled = [] { return false; };
};

using Mask = std::span<const std::uint8_t>;

// Programs to score, by number. Where there are masks, each has one, as from TreeMasks.
struct Items {
  std::span<const std::uint32_t> programs;
  std::span<const Mask> masks;
};

// Predictions of some consecutive programs on some consecutive rows.
template <class T>
struct PredictionBlock {
  std::size_t first_program;  // Within the programs asked for.
  std::size_t programs;
  std::size_t first_row;
  std::size_t rows;
  const T* values;
  std::size_t stride;  // From one program's values to the next's.
};

// Runs a tape on some rows of a dataset, in launches of bounded time and memory. No result depends on how
// the work is cut. All arguments of the constructor must outlive the runner.
template <class T>
class Runner {
 public:
  Runner(Backend& backend, const Dataset& dataset, const Selection& rows, const Tape<T>& tape,
         const RunOptions& options);

  // The items' sums over all rows: [item][sum]. `lines` has one entry for all, or one each.
  std::vector<double> reduce(Reduction reduction, const Loss& loss, Items items, std::span<const Line> lines);

  void predict(std::span<const std::uint32_t> numbers, const std::function<void(const PredictionBlock<T>&)>& sink);

  // Leaves each program's predictions in the device's memory, `stride` apart.
  void store(std::span<const std::uint32_t> numbers, T* predictions, std::size_t stride);

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] double device_seconds() const { return queue_->device_seconds(); }

 private:
  // Programs that run together, a range of tiles at a time.
  struct Batch {
    std::size_t first;
    std::size_t count;
    std::size_t tiles_per_range;
    bool shares;
    Launch<T> launch;
  };

  Batch plan_batch(std::span<const std::uint32_t> numbers, std::size_t first, std::size_t result_bytes,
                   std::size_t most_programs);
  void aim_at_range(Batch& batch, std::size_t first_tile);
  void send_staging_lists();
  void send_masks(Batch& batch, std::span<const Mask> masks);
  void reduce_batch(Batch& batch, std::span<double> sums);

  const Dataset& dataset_;
  const Selection& rows_;
  const Tape<T>& tape_;
  const RunOptions& options_;
  std::size_t tiles_;
  double launch_budget_;  // In units of cost, times rows.

  // The host's side of what has been sent. These outlive the queue's jobs.
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> prelude_starts_;
  std::vector<std::uint16_t> used_columns_;
  HostArray<std::uint8_t> masks_;

  Backend::QueueLease queue_;
  Launch<T> common_;
  Gather<T> gather_;
  const std::uint32_t* device_prelude_starts_ = nullptr;
};

}  // namespace gptape
