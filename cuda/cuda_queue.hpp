#pragma once

#include <array>

#include "core/backend.hpp"
#include "cuda/resources.hpp"

namespace gptape::cuda {

// A stream with its buffers and events. Its device must be current on the calling thread.
class CudaQueue final : public Queue {
 public:
  CudaQueue(Turns& turns, MemoryBudget& memory, int multiprocessors);

  void* scratch(Scratch purpose, std::size_t bytes) override;
  const void* send(Scratch purpose, std::span<const std::byte> bytes) override;
  void clear(void* device, std::size_t bytes) override;

  void run(const Launch<float>& job) override;
  void run(const Launch<double>& job) override;
  void run(const Gather<float>& job) override;
  void run(const Gather<double>& job) override;
  void run(const Fold& job) override;
  void run(const Ranking<float>& job) override;
  void run(const Ranking<double>& job) override;
  void run(const Linearization<float>& job) override;
  void run(const Linearization<double>& job) override;
  void run(const Solve& job) override;

  [[nodiscard]] double device_seconds() const override { return seconds_; }

 private:
  static constexpr auto kPurposes = static_cast<std::size_t>(Scratch::kCount);

  const void* wait_and_read(const void* device, std::size_t bytes) override;
  void keep_pace() override;
  void drain() override;

  // The stream, with the clock running.
  cudaStream_t busy_stream();
  void* spill_area(int spills);

  int multiprocessors_;
  Stream stream_ = make_stream();
  Event started_ = make_event();
  Event ended_ = make_event();
  Event earlier_pace_ = make_event(cudaEventDisableTiming);
  Event later_pace_ = make_event(cudaEventDisableTiming);
  bool is_busy_ = false;
  double seconds_ = 0;

  std::array<DeviceBuffer, kPurposes> buffers_;
  std::array<PinnedBuffer, kPurposes> outgoing_;
  PinnedBuffer incoming_;
  DeviceBuffer spills_;
  DeviceBuffer ranking_;
};

}  // namespace gptape::cuda
