#include "cuda/cuda_queue.hpp"

#include <utility>

#include "core/data/tiles.hpp"
#include "core/parallel_copy.hpp"
#include "cuda/kernels.hpp"

namespace gptape::cuda {

CudaQueue::CudaQueue(Turns& turns, MemoryBudget& memory, int multiprocessors)
    : Queue(turns), multiprocessors_(multiprocessors), spills_(memory), ranking_(memory) {
  for (DeviceBuffer& buffer : buffers_) buffer = DeviceBuffer(memory);
}

cudaStream_t CudaQueue::busy_stream() {
  if (!std::exchange(is_busy_, true)) check(cudaEventRecord(started_.get(), stream_.get()));
  return stream_.get();
}

void* CudaQueue::scratch(Scratch purpose, std::size_t bytes) {
  return buffers_[static_cast<std::size_t>(purpose)].reserve(bytes, stream_.get());
}

const void* CudaQueue::send(Scratch purpose, std::span<const std::byte> bytes) {
  void* device = scratch(purpose, bytes.size());
  if (bytes.empty()) return device;
  std::byte* pinned = outgoing_[static_cast<std::size_t>(purpose)].reserve(bytes.size(), stream_.get());
  parallel_copy(bytes, pinned);
  check(cudaMemcpyAsync(device, pinned, bytes.size(), cudaMemcpyHostToDevice, busy_stream()));
  return device;
}

const void* CudaQueue::wait_and_read(const void* device, std::size_t bytes) {
  std::byte* pinned = incoming_.reserve(bytes, stream_.get());
  if (bytes > 0) check(cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, busy_stream()));
  check(cudaEventRecord(ended_.get(), busy_stream()));
  check(cudaEventSynchronize(ended_.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, started_.get(), ended_.get()));
  seconds_ += milliseconds / 1e3;
  is_busy_ = false;
  return pinned;
}

void CudaQueue::clear(void* device, std::size_t bytes) { check(cudaMemsetAsync(device, 0, bytes, busy_stream())); }

void* CudaQueue::spill_area(int spills) {
  return spills_.reserve(kTileBytes * spills * kWarpsPerBlock<Math::kFast> * multiprocessors_, stream_.get());
}

void CudaQueue::run(const Launch<float>& job) {
  const auto kernel = job.math == Math::kFast ? interpret<float, Math::kFast> : interpret<float, Math::kAccurate>;
  kernel(job, spill_area(job.spills), multiprocessors_, busy_stream());
}

// The GPU has no approximations for float64.
void CudaQueue::run(const Launch<double>& job) {
  interpret<double, Math::kAccurate>(job, spill_area(job.spills), multiprocessors_, busy_stream());
}

void CudaQueue::run(const Gather<float>& job) { gather(job, busy_stream()); }
void CudaQueue::run(const Gather<double>& job) { gather(job, busy_stream()); }
void CudaQueue::run(const Fold& job) { fold(job, busy_stream()); }
void CudaQueue::run(const Ranking<float>& job) { rank(job, ranking_, busy_stream()); }
void CudaQueue::run(const Ranking<double>& job) { rank(job, ranking_, busy_stream()); }
void CudaQueue::run(const Linearization<float>& job) { linearize(job, busy_stream()); }
void CudaQueue::run(const Linearization<double>& job) { linearize(job, busy_stream()); }
void CudaQueue::run(const Solve& job) { solve(job, multiprocessors_, busy_stream()); }

void CudaQueue::keep_pace() {
  std::swap(earlier_pace_, later_pace_);
  check(cudaEventRecord(later_pace_.get(), stream_.get()));
  check(cudaEventSynchronize(earlier_pace_.get()));
}

void CudaQueue::drain() {
  if (std::exchange(is_busy_, false)) cudaStreamSynchronize(stream_.get());
  seconds_ = 0;
}

}  // namespace gptape::cuda
