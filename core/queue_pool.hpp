#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/backend.hpp"

namespace gptape {

// Keeps idle queues, with their buffers, for later requests.
template <class ConcreteQueue>
class QueuePool {
 public:
  QueuePool() { idle_.reserve(kMostIdle); }

  template <class... Arguments>
  Backend::QueueLease lease(Arguments&... arguments) {
    auto queue = take();
    if (!queue) queue = std::make_unique<ConcreteQueue>(turns_, arguments...);
    return {queue.release(), [this](Queue* used) { put_back(static_cast<ConcreteQueue*>(used)); }};
  }

  // Frees the queue that has been idle longest, if there is one.
  bool free_one() {
    std::unique_ptr<ConcreteQueue> queue;  // Ends unlocked, since that may wait for the device.
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return false;
    queue = std::move(idle_.front());
    idle_.erase(idle_.begin());
    return true;
  }

 private:
  static constexpr std::size_t kMostIdle = 16;

  // The latest queue goes out first, so that a lone client warms only one.
  std::unique_ptr<ConcreteQueue> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return nullptr;
    auto queue = std::move(idle_.back());
    idle_.pop_back();
    return queue;
  }

  void put_back(ConcreteQueue* used) {
    std::unique_ptr<ConcreteQueue> queue(used);
    queue->reset();
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < kMostIdle) idle_.push_back(std::move(queue));
  }

  Turns turns_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ConcreteQueue>> idle_;
};

}  // namespace gptape
