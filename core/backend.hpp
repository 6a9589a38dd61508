#pragma once

// The seam between the core and a device. The core plans the work and a back end only runs kernels.

#include <functional>
#include <memory>
#include <string>

#include "core/host_array.hpp"
#include "core/memory_budget.hpp"
#include "core/queue.hpp"

namespace gptape {

// One device. All members may be called from any thread.
class Backend {
 public:
  // Returns its queue for reuse, once the queue's jobs have ended.
  using QueueLease = std::unique_ptr<Queue, std::function<void(Queue*)>>;

  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string device() const = 0;  // "cpu" or "cuda:N".
  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual MemoryBudget& memory() = 0;
  // Empty, or why the device can do no more work in this process.
  [[nodiscard]] virtual std::string fatal_fault() const = 0;
  // About how many units of the operator table's cost it gets through in a second.
  [[nodiscard]] virtual double speed(Precision precision, Math math) const = 0;

  // Moves a table to the device, where it stays while the result is held.
  virtual std::shared_ptr<const void> make_resident(HostArray<std::byte> table) = 0;
  virtual QueueLease lease_queue() = 0;
};

}  // namespace gptape
