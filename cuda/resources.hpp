#pragma once

// Owners of CUDA's resources. Their destructors ignore errors: a failed context has no use for them.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>

#include "core/common.hpp"
#include "core/memory_budget.hpp"

namespace gptape::cuda {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report this error again.
  throw Error(status == cudaErrorMemoryAllocation ? Error::Kind::kTooLarge : Error::Kind::kDevice,
              std::string("CUDA: ") + cudaGetErrorString(status));
}

template <auto kRelease>
struct Releaser {
  void operator()(auto* resource) const { kRelease(resource); }
};

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

// Memory that grows and never shrinks. Growing loses the contents.
template <cudaError_t (*kAllocate)(void**, std::size_t), auto kFree>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(MemoryBudget& budget) : budget_(&budget) {}

  std::byte* reserve(std::size_t bytes, cudaStream_t user) {
    if (bytes > size_) {
      check(cudaStreamSynchronize(user));
      // Freeing waits for other requests' kernels too. So sizes leave room, and a small request never has to grow one.
      allocate(std::max(size_ == 0 ? bytes : bytes + std::min(bytes / 2, kMostSlack), kFewestBytes));
    }
    return data();
  }

  // Nothing may be using the old memory.
  void allocate(std::size_t bytes) {
    memory_.reset();
    size_ = 0;
    share_ = {};
    MemoryBudget::Share share = budget_ != nullptr ? budget_->take(bytes) : MemoryBudget::Share();
    void* memory = nullptr;
    cudaError_t status = kAllocate(&memory, bytes);
    // Another process may hold what the budget counts on.
    while (status == cudaErrorMemoryAllocation && budget_ != nullptr && budget_->reclaim(bytes)) {
      cudaGetLastError();
      status = kAllocate(&memory, bytes);
    }
    check(status);
    memory_.reset(memory);
    size_ = bytes;
    share_ = std::move(share);
  }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

 private:
  static constexpr std::size_t kFewestBytes = std::size_t{128} << 10;
  static constexpr std::size_t kMostSlack = std::size_t{8} << 20;

  MemoryBudget* budget_ = nullptr;  // None for the host's memory.
  MemoryBudget::Share share_;
  std::unique_ptr<void, Releaser<kFree>> memory_;
  std::size_t size_ = 0;
};

using DeviceBuffer = Buffer<cudaMalloc, cudaFree>;
using PinnedBuffer = Buffer<cudaMallocHost, cudaFreeHost>;

}  // namespace gptape::cuda
