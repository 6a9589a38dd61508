#include "cuda/cuda_backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/queue_pool.hpp"
#include "cuda/cuda_queue.hpp"

namespace gptape::cuda {
namespace {

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device));
  return properties;
}

std::string describe(const cudaDeviceProp& properties) {
  return fmt::format("{}, {} MiB", static_cast<const char*>(properties.name), properties.totalGlobalMem >> 20U);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int device)
      : device_(device),
        properties_(properties_of(device)),
        // The rest is for the CUDA context.
        memory_(properties_.totalGlobalMem / 10 * 9, [this](std::size_t /*bytes*/) { return queues_.free_one(); }) {
    check(cudaSetDevice(device));
    // A thread that waits for the GPU spins, but gives way to other requests' compiling.
    check(cudaSetDeviceFlags(cudaDeviceScheduleYield));
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, which, device));
      return value;
    };
    constexpr double kCostPerCycle = 100;  // Of one multiprocessor.
    float32_speed_ = kCostPerCycle * properties_.multiProcessorCount * 1e3 * attribute(cudaDevAttrClockRate);
    float64_speed_ = float32_speed_ / std::max(2.5, attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio) / 2.0);
  }

  [[nodiscard]] std::string device() const override { return fmt::format("cuda:{}", device_); }
  [[nodiscard]] std::string description() const override { return describe(properties_); }
  [[nodiscard]] MemoryBudget& memory() override { return memory_; }
  // An error that ends the context is returned by every later call. The default stream has no work of its own.
  [[nodiscard]] std::string fatal_fault() const override {
    cudaSetDevice(device_);
    const cudaError_t status = cudaStreamQuery(nullptr);
    return status == cudaSuccess || status == cudaErrorNotReady ? "" : cudaGetErrorString(status);
  }
  [[nodiscard]] double speed(Precision precision, Math math) const override {
    if (precision == Precision::kFloat64) return float64_speed_;
    return math == Math::kFast ? 2 * float32_speed_ : float32_speed_;
  }

  std::shared_ptr<const void> make_resident(HostArray<std::byte> table) override {
    check(cudaSetDevice(device_));
    const Stream stream = make_stream();
    const auto owner = std::make_shared<DeviceBuffer>(memory_);
    owner->allocate(table.size());
    std::byte* tiles = owner->data();
    check(cudaMemcpyAsync(tiles, table.data(), table.size(), cudaMemcpyHostToDevice, stream.get()));
    check(cudaStreamSynchronize(stream.get()));
    return {owner, tiles};
  }

  QueueLease lease_queue() override {
    check(cudaSetDevice(device_));
    return queues_.lease(memory_, properties_.multiProcessorCount);
  }

 private:
  int device_;
  cudaDeviceProp properties_;
  MemoryBudget memory_;
  double float32_speed_;
  double float64_speed_;
  QueuePool<CudaQueue> queues_;
};

}  // namespace

std::vector<std::string> list_devices() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver));
  if (driver == 0) throw Error(Error::Kind::kDevice, "no NVIDIA driver is installed");
  int count = 0;
  check(cudaGetDeviceCount(&count));
  std::vector<std::string> descriptions;
  descriptions.reserve(count);
  for (int device = 0; device < count; ++device) descriptions.push_back(describe(properties_of(device)));
  return descriptions;
}

std::unique_ptr<Backend> make_backend(int device) {
  if (const std::size_t count = list_devices().size(); std::cmp_greater_equal(device, count)) {
    throw Error(Error::Kind::kDevice, fmt::format("there is no cuda:{}; this machine has {} GPU(s)", device, count));
  }
  return std::make_unique<CudaBackend>(device);
}

}  // namespace gptape::cuda
