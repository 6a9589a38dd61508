#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "core/messages.hpp"

namespace gptape::server {

// Bounds how many things are under way at once, and their bytes. All members may be called from any thread.
class Allowance {
 public:
  struct Load {
    std::size_t count = 0;
    std::size_t bytes = 0;
  };

  struct GiveBack {
    void operator()(Allowance* allowance) const {
      const std::scoped_lock lock(allowance->mutex_);
      allowance->load_ = {allowance->load_.count - 1, allowance->load_.bytes - bytes};
    }
    std::size_t bytes;
  };
  using Ticket = std::unique_ptr<Allowance, GiveBack>;

  // `what` names the things in a refusal.
  Allowance(std::string what, Load most) : what_(std::move(what)), most_(most) {}

  // Throws at once if there is no room. There always is for one alone, or it could never be served.
  [[nodiscard]] Ticket admit(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (load_.count > 0 && (load_.count >= most_.count || load_.bytes + bytes > most_.bytes)) {
      throw Error(Error::Kind::kBusy,
                  fmt::format("the server is busy with {} {} of {} bytes in all", load_.count, what_, load_.bytes));
    }
    load_ = {load_.count + 1, load_.bytes + bytes};
    return {this, GiveBack{bytes}};
  }

  [[nodiscard]] Load load() const {
    const std::scoped_lock lock(mutex_);
    return load_;
  }

 private:
  std::string what_;
  Load most_;
  mutable std::mutex mutex_;
  Load load_;
};

}  // namespace gptape::server
