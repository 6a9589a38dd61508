#pragma once

#include <absl/cleanup/cleanup.h>
#include <grpcpp/server_context.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>

namespace gptape::server {

// Cancels streams whose client has stopped, or only trickles. gRPC's blocking reads and writes have no time limit.
class StallWatch {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  struct Wait {
    grpc::ServerContext* context;
    Clock::time_point deadline;
  };

 public:
  // One call's credit of time. Waiting for the client spends it, and each byte earns some back.
  class Stream {
   public:
    Stream(StallWatch& watch, grpc::ServerContext& context) : watch_(watch), context_(context) {}

    // Calls `transfer`, which reads or writes `message` and tells whether it could.
    bool wait_for(const auto& message, const auto& transfer) {
      const auto deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(credit_);
      const auto place = watch_.enter({&context_, deadline});
      const absl::Cleanup leaving = [&] {
        const std::scoped_lock lock(watch_.mutex_);
        watch_.waits_.erase(place);
      };

      const bool has_moved = transfer();
      const Seconds earned(static_cast<double>(message.ByteSizeLong()) / kSlowestBytesPerSecond);
      credit_ = std::min<Seconds>(deadline - Clock::now() + earned, watch_.patience_);
      return has_moved;
    }

   private:
    static constexpr double kSlowestBytesPerSecond = 64 << 10;

    StallWatch& watch_;
    grpc::ServerContext& context_;
    Seconds credit_ = watch_.patience_;
  };

  explicit StallWatch(Seconds patience) : patience_(patience) {}

  // Must be called often.
  void cancel_overdue() {
    const std::scoped_lock lock(mutex_);
    for (const Wait& wait : waits_) {
      if (wait.deadline < Clock::now()) wait.context->TryCancel();
    }
  }

 private:
  std::list<Wait>::iterator enter(const Wait& wait) {
    const std::scoped_lock lock(mutex_);
    return waits_.insert(waits_.end(), wait);
  }

  Seconds patience_;
  std::mutex mutex_;
  std::list<Wait> waits_;
};

}  // namespace gptape::server
