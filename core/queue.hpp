#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/fitting/jobs.hpp"
#include "core/jobs.hpp"
#include "core/turns.hpp"

namespace gptape {

// What a launch is planned to take at most. It may take four times that, since cost is only an estimate.
inline constexpr double kLaunchSeconds = 0.025;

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
  explicit Queue(Turns& turns) : turns_(turns) {}
  virtual ~Queue() = default;

  // At least `bytes` with any contents, valid until the next call for the same purpose.
  virtual void* scratch(Scratch purpose, std::size_t bytes) = 0;
  // Puts host data where jobs can read it. `bytes` must stay unchanged until the next read(), and a
  // purpose is sent at most once between reads.
  virtual const void* send(Scratch purpose, std::span<const std::byte> bytes) = 0;
  // Waits for all jobs, and gives the host's view of device memory, valid until the next call of any kind.
  const void* read(const void* device, std::size_t bytes);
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

  // Must come before jobs that are expected to take so long. Once a request has more than a little work on the device,
  // it takes turns with others like it, and runs at most two launches ahead. Throws if the request is cancelled.
  void pace(double seconds, const std::function<bool()>& is_cancelled);
  // The time that the device has spent on this request's jobs, up to the last read().
  [[nodiscard]] virtual double device_seconds() const = 0;
  // Ends all jobs, for another request to begin. It does not throw.
  void reset();

 private:
  virtual const void* wait_and_read(const void* device, std::size_t bytes) = 0;
  // Waits for the jobs before the previous call.
  virtual void keep_pace() = 0;
  virtual void drain() = 0;

  Turns& turns_;
  std::optional<Turns::Place> turn_;
  double unpaced_seconds_ = 0;
};

template <class Item>
const Item* send(Queue& queue, Scratch purpose, std::span<const Item> items) {
  return static_cast<const Item*>(queue.send(purpose, std::as_bytes(items)));
}

template <class Item>
Item* scratch(Queue& queue, Scratch purpose, std::size_t count) {
  return static_cast<Item*>(queue.scratch(purpose, count * sizeof(Item)));
}

}  // namespace gptape
