#include "core/memory_budget.hpp"

#include "core/messages.hpp"

namespace gptape {

MemoryBudget::Share MemoryBudget::take(std::size_t bytes) {
  for (std::size_t used = used_;;) {
    if (used + bytes <= limit_) {
      if (used_.compare_exchange_weak(used, used + bytes)) return {used_, bytes};
      continue;
    }
    // Another thread may have freed the very thing that this one was after.
    const bool has_freed = bytes <= limit_ && reclaim(used + bytes - limit_);
    const std::size_t before = std::exchange(used, used_);
    if (has_freed || used < before) continue;
    throw Error(Error::Kind::kTooLarge,
                fmt::format("out of memory: this needs {} more bytes, and {} of the server's limit of {} are in use",
                            bytes, used, limit_));
  }
}

}  // namespace gptape
