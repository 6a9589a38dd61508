#include "core/queue.hpp"

namespace gptape {
namespace {

// Less work than this goes ahead at once, so that small requests overlap and never wait in line.
constexpr double kBriefSeconds = 0.01;
constexpr std::chrono::milliseconds kCancellationInterval{20};

}  // namespace

const void* Queue::read(const void* device, std::size_t bytes) {
  const void* host = wait_and_read(device, bytes);
  turn_.reset();
  unpaced_seconds_ = 0;
  return host;
}

void Queue::pace(double seconds, const std::function<bool()>& is_cancelled) {
  if (turn_ && unpaced_seconds_ + seconds > kLaunchSeconds) {
    turn_->is_last() ? keep_pace() : finish();
    unpaced_seconds_ = 0;
  }
  unpaced_seconds_ += seconds;
  if (!turn_ && unpaced_seconds_ > kBriefSeconds) turn_.emplace(turns_);
  do {
    if (is_cancelled()) throw Error(Error::Kind::kCancelled, "the call was cancelled");
  } while (turn_ && !turn_->wait_for(kCancellationInterval));
}

void Queue::reset() {
  drain();
  turn_.reset();
  unpaced_seconds_ = 0;
}

}  // namespace gptape
