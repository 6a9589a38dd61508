#pragma once

// The seam between the core and a device. The core plans the work and a back end only runs kernels.
// Pointers in the job structs are to the device's memory.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/fitting/jobs.hpp"
#include "core/host_array.hpp"
#include "core/scoring/losses.hpp"
#include "core/scoring/ranks.hpp"
#include "core/tape/instruction.hpp"

namespace gptape {

enum class Math : std::uint8_t { kAccurate, kFast };

// Runs programs on consecutive tiles.
template <class T>
struct Launch {
  const Instruction<T>* code = nullptr;
  const std::uint32_t* starts = nullptr;  // Where each program begins in `code`.
  std::uint32_t programs = 0;
  std::uint32_t mean_cost = 0;  // Of a program.
  int spills = 0;
  Math math = Math::kAccurate;

  const T* tiles = nullptr;
  std::uint32_t width = 0;  // The columns in a tile.
  std::size_t rows = 0;     // Only the last tile may be partial.
  std::uint32_t target_column = 0;
  bool weighted = false;  // Weights are the column after the target.

  Reduction reduction = Reduction::kPredictions;
  Loss loss;
  Line line;
  const Line* lines = nullptr;  // If not null, one for each program. kMoments has none, and kCareful always.
  double* sums = nullptr;       // [tile][program][sum]

  // If not null, a row counts for a program only where its bit in masks + program * mask_stride is set.
  const std::uint8_t* masks = nullptr;
  std::size_t mask_stride = 0;

  // If not null, a flag for each program. A prediction that is not finite sets it, and later tiles skip it.
  std::uint8_t* stopped = nullptr;

  // For kPredictions: a tile's values go to predictions[program * program_stride + tile * tile_stride].
  T* predictions = nullptr;
  std::size_t program_stride = 0;
  std::size_t tile_stride = 0;

  [[nodiscard]] GPTAPE_PORTABLE const std::uint8_t* mask_of(std::size_t program, std::size_t tile) const {
    return masks == nullptr ? nullptr : masks + program * mask_stride + tile * (kTileRows<T> / 8);
  }
};

// Copies some rows and columns of a table into new tiles, in which each column keeps its number.
template <class T>
struct Gather {
  const T* source = nullptr;
  std::uint32_t source_width = 0;
  T* tiles = nullptr;
  std::uint32_t width = 0;
  const std::uint16_t* columns = nullptr;
  std::uint32_t column_count = 0;
  const std::uint32_t* indices = nullptr;  // Row i is the source's indices[first + i]; if null, first + i.
  std::size_t first = 0;
  std::size_t rows = 0;

  [[nodiscard]] GPTAPE_PORTABLE std::size_t source_row(std::size_t row) const {
    const std::size_t at = first + (row < rows ? row : rows - 1);
    return indices != nullptr ? indices[at] : at;
  }
};

// Adds each kFoldSpan consecutive rows of a matrix into one, in order. Repeated until one row is left, it
// makes the order of summation depend on the number of tiles alone.
inline constexpr std::size_t kFoldSpan = 32;

struct Fold {
  const double* in = nullptr;
  double* out = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;
  bool takes_largest = false;

  // Writes out[index], for index below size().
  GPTAPE_PORTABLE void add_up(std::size_t index) const {
    const std::size_t first = index / width * kFoldSpan;
    const std::size_t count = rows - first < kFoldSpan ? rows - first : kFoldSpan;
    const double* addends = in + first * width + index % width;
    double sum = 0;
    for (std::size_t row = 0; row < count; ++row) sum = combine(takes_largest, sum, addends[row * width]);
    out[index] = sum;
  }
  [[nodiscard]] GPTAPE_PORTABLE std::size_t size() const { return ceil_div(rows, kFoldSpan) * width; }
};

// The buffers that a queue keeps from request to request.
enum class Scratch : std::uint8_t {
  kCode,
  kStarts,
  kPreludeStarts,
  kLines,
  kStopped,
  kMasks,
  kRowIndices,
  kColumnNumbers,
  kTiles,
  kTileResults,
  kFoldedSums,
  kRanked,
  kRanks,
  kRankColumn,
  kOwners,
  kTrials,
  kSearches,
  kSolverRoom,
  kFitValues,
  kCount,
};

// Runs one request's jobs in order. A call may return before its job has run, except read().
class Queue {
 public:
  virtual ~Queue() = default;

  // At least `bytes` with any contents, valid until the next call for the same purpose.
  virtual void* scratch(Scratch purpose, std::size_t bytes) = 0;
  // Puts host data where jobs can read it. `bytes` must stay unchanged until the next read(), and a
  // purpose is sent at most once between reads.
  virtual const void* send(Scratch purpose, std::span<const std::byte> bytes) = 0;
  // Waits for all jobs, and gives the host's view of device memory, valid until the next call of any kind.
  virtual const void* read(const void* device, std::size_t bytes) = 0;
  void finish() { read(nullptr, 0); }

  virtual void clear(void* device, std::size_t bytes) = 0;
  virtual void run(const Launch<float>& job) = 0;
  virtual void run(const Launch<double>& job) = 0;
  virtual void run(const Gather<float>& job) = 0;
  virtual void run(const Gather<double>& job) = 0;
  virtual void run(const Fold& job) = 0;
  virtual void run(const Ranking<float>& job) = 0;
  virtual void run(const Ranking<double>& job) = 0;
  virtual void run(const Linearization<float>& job) = 0;
  virtual void run(const Linearization<double>& job) = 0;
  virtual void run(const Solve& job) = 0;

  // Waits for the jobs before the previous call, so that a cancelled request leaves little work behind.
  virtual void keep_pace() = 0;
  // The time that the device has spent on this request's jobs, up to the last read().
  [[nodiscard]] virtual double device_seconds() const = 0;
};

template <class Item>
const Item* send(Queue& queue, Scratch purpose, std::span<const Item> items) {
  return static_cast<const Item*>(queue.send(purpose, std::as_bytes(items)));
}

template <class Item>
Item* scratch(Queue& queue, Scratch purpose, std::size_t count) {
  return static_cast<Item*>(queue.scratch(purpose, count * sizeof(Item)));
}

// One device. All members may be called from any thread.
class Backend {
 public:
  // Returns its queue for reuse, once the queue's jobs have ended.
  using QueueLease = std::unique_ptr<Queue, std::function<void(Queue*)>>;

  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string device() const = 0;  // "cpu" or "cuda:N".
  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual std::size_t memory_limit() const = 0;
  // About how many units of the operator table's cost it gets through in a second.
  [[nodiscard]] virtual double speed(Precision precision, Math math) const = 0;

  // Moves a table to the device, where it stays while the result is held.
  virtual std::shared_ptr<const void> make_resident(HostArray<std::byte> table) = 0;
  virtual QueueLease lease_queue() = 0;
};

}  // namespace gptape
