#include "core/cpu/cpu_backend.hpp"

#include <fmt/format.h>
#include <hwy/contrib/sort/vqsort.h>
#include <tbb/parallel_for.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/cpu/interpreter.hpp"
#include "core/cpu/linearizer.hpp"
#include "core/data/tiles.hpp"
#include "core/fitting/solver.hpp"
#include "core/queue_pool.hpp"
#include "core/stopwatch.hpp"
#include "core/tasks.hpp"

namespace gptape::cpu {
namespace {

constexpr std::size_t kValuesPerTask = 8192;

template <class T>
void gather(const Gather<T>& job) {
  const std::size_t tiles = tiles_for<T>(job.rows);
  // Column by column, so that scattered reads fall within as little memory as possible.
  const tbb::blocked_range<std::size_t> pieces(0, tiles * job.column_count, kValuesPerTask / kTileRows<T>);
  tbb::parallel_for(pieces, [&](const auto& range) {
    for (std::size_t piece = range.begin(); piece < range.end(); ++piece) {
      const std::size_t column = job.columns[piece / tiles];
      const std::size_t first = piece % tiles * kTileRows<T>;
      T* out = job.tiles + place_of<T>(first, column, job.width);
      for (std::size_t row = 0; row < kTileRows<T>; ++row) {
        out[row] = job.source[place_of<T>(job.source_row(first + row), column, job.source_width)];
      }
    }
  });
}

void fold(const Fold& job) {
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, job.size(), kValuesPerTask / kFoldSpan), [&](const auto& range) {
    for (std::size_t index = range.begin(); index < range.end(); ++index) job.add_up(index);
  });
}

template <class T>
void rank(const Ranking<T>& job) {
  static_assert(sizeof(RankEntry) == sizeof(hwy::uint128_t) &&
                offsetof(RankEntry, key) == offsetof(hwy::uint128_t, hi));
  tbb::parallel_for(std::size_t{0}, job.lists, [&](std::size_t list) {
    HostArray<RankEntry> entries(job.rows);
    for (std::size_t row = 0; row < job.rows; ++row) entries[row] = job.entry(list, row);
    hwy::Sorter()(reinterpret_cast<hwy::uint128_t*>(entries.data()), job.rows, hwy::SortAscending());
    for (std::size_t place = 0; place < job.rows; ++place) job.write_rank(entries.data(), place);
  });
}

void solve(const Solve& job) {
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, job.trials.count, 16), [&](const auto& range) {
    for (std::size_t trial = range.begin(); trial < range.end(); ++trial) Solver(job, trial, LoneThread()).run();
  });
}

struct Block {
  MemoryBudget::Share share;
  HostArray<std::byte> bytes;
};

// Each job has ended when its call returns.
class CpuQueue final : public Queue {
 public:
  CpuQueue(Turns& turns, MemoryBudget& memory, const Target& target, Linearizers linearizers)
      : Queue(turns), memory_(memory), target_(target), linearizers_(linearizers) {}

  void* scratch(Scratch purpose, std::size_t bytes) override {
    Block& buffer = buffers_[static_cast<std::size_t>(purpose)];
    if (buffer.bytes.size() < bytes) {
      buffer = {};
      buffer = {memory_.take(bytes), HostArray<std::byte>(bytes)};
    }
    return buffer.bytes.data();
  }
  const void* send(Scratch /*purpose*/, std::span<const std::byte> bytes) override { return bytes.data(); }
  void clear(void* device, std::size_t bytes) override { std::memset(device, 0, bytes); }

  void run(const Launch<float>& job) override {
    timed([&] { interpret(job, target_.float32); });
  }
  void run(const Launch<double>& job) override {
    timed([&] { interpret(job, target_.float64); });
  }
  void run(const Gather<float>& job) override {
    timed([&] { gather(job); });
  }
  void run(const Gather<double>& job) override {
    timed([&] { gather(job); });
  }
  void run(const Fold& job) override {
    timed([&] { fold(job); });
  }
  void run(const Ranking<float>& job) override {
    timed([&] { rank(job); });
  }
  void run(const Ranking<double>& job) override {
    timed([&] { rank(job); });
  }
  void run(const Linearization<float>& job) override {
    timed([&] { linearizers_.float32(job); });
  }
  void run(const Linearization<double>& job) override {
    timed([&] { linearizers_.float64(job); });
  }
  void run(const Solve& job) override {
    timed([&] { solve(job); });
  }

  [[nodiscard]] double device_seconds() const override { return seconds_; }

 private:
  const void* wait_and_read(const void* device, std::size_t /*bytes*/) override { return device; }
  void keep_pace() override {}
  void drain() override { seconds_ = 0; }

  void timed(const auto& work) {
    const Stopwatch stopwatch;
    work();
    seconds_ += stopwatch.seconds();
  }

  MemoryBudget& memory_;
  const Target& target_;
  Linearizers linearizers_;
  std::array<Block, static_cast<std::size_t>(Scratch::kCount)> buffers_;
  double seconds_ = 0;
};

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string device() const override { return "cpu"; }
  [[nodiscard]] std::string description() const override {
    return fmt::format("{} thread(s), {}", thread_count(), target_.name);
  }
  [[nodiscard]] MemoryBudget& memory() override { return memory_; }
  [[nodiscard]] std::string fatal_fault() const override { return ""; }
  [[nodiscard]] double speed(Precision precision, Math /*math*/) const override {
    constexpr double kVectorsPerSecond = 3e9;
    return kVectorsPerSecond * static_cast<double>(thread_count() * ceil_div(target_.vector_bytes, size_of(precision)));
  }

  std::shared_ptr<const void> make_resident(HostArray<std::byte> table) override {
    const auto owner = std::make_shared<const Block>(Block{memory_.take(table.size()), std::move(table)});
    return {owner, owner->bytes.data()};
  }
  QueueLease lease_queue() override { return queues_.lease(memory_, target_, linearizers_); }

 private:
  // Uploads that are under way may take as much again.
  static std::size_t half_of_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2; }

  MemoryBudget memory_{half_of_memory(), [this](std::size_t /*bytes*/) { return queues_.free_one(); }};
  Target target_ = best_target();
  Linearizers linearizers_ = best_linearizers();
  QueuePool<CpuQueue> queues_;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace gptape::cpu
