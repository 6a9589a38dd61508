#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <utility>

namespace gptape {

// Counts what datasets and requests hold of a device's memory, and keeps that under a limit.
class MemoryBudget {
 public:
  // Tries to free about so many bytes, and tells whether it freed any. It must not take() any.
  using Reclaimer = std::function<bool(std::size_t bytes)>;

  // Bytes that count as used while this lives.
  class Share {
   public:
    Share() = default;
    Share(Share&& other) noexcept { *this = std::move(other); }
    Share& operator=(Share&& other) noexcept {
      std::swap(used_, other.used_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Share() {
      if (used_ != nullptr) *used_ -= bytes_;
    }

    [[nodiscard]] std::size_t bytes() const { return bytes_; }

   private:
    friend MemoryBudget;
    Share(std::atomic<std::size_t>& used, std::size_t bytes) : used_(&used), bytes_(bytes) {}

    std::atomic<std::size_t>* used_ = nullptr;
    std::size_t bytes_ = 0;
  };

  MemoryBudget(std::size_t limit, Reclaimer free_spare_buffers)
      : limit_(limit), free_spare_buffers_(std::move(free_spare_buffers)) {}

  // These two are for setting up. All other members may be called from any thread.
  void set_limit(std::size_t limit) { limit_ = limit; }
  void set_evictor(Reclaimer evict_datasets) { evict_datasets_ = std::move(evict_datasets); }

  // Reclaims what it must, and throws if that is not enough.
  [[nodiscard]] Share take(std::size_t bytes);
  // Spare buffers go first, since they cost least to get back.
  [[nodiscard]] bool reclaim(std::size_t bytes) const {
    return free_spare_buffers_(bytes) || (evict_datasets_ && evict_datasets_(bytes));
  }
  void free_all_spare_buffers() const {
    while (free_spare_buffers_(limit_)) {
    }
  }

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
  Reclaimer free_spare_buffers_;
  Reclaimer evict_datasets_;
};

}  // namespace gptape
