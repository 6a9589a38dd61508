#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

namespace gptape {

// Lets long work onto a device one request at a time, in the order of asking.
class Turns {
 public:
  // A place in the line, which is left when this ends.
  class Place {
   public:
    explicit Place(Turns& turns) : turns_(turns) {
      const std::scoped_lock lock(turns.mutex_);
      own_ = turns.line_.emplace(turns.line_.end());
    }
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() {
      const std::scoped_lock lock(turns_.mutex_);
      turns_.line_.erase(own_);
      if (!turns_.line_.empty()) turns_.line_.front().notify_one();
    }

    // Tells whether the turn has come.
    bool wait_for(std::chrono::milliseconds longest) {
      std::unique_lock lock(turns_.mutex_);
      return own_->wait_for(lock, longest, [&] { return own_ == turns_.line_.begin(); });
    }

    [[nodiscard]] bool is_last() const {
      const std::scoped_lock lock(turns_.mutex_);
      return std::next(own_) == turns_.line_.end();
    }

   private:
    Turns& turns_;
    std::list<std::condition_variable>::iterator own_;
  };

 private:
  std::mutex mutex_;
  std::list<std::condition_variable> line_;
};

}  // namespace gptape
