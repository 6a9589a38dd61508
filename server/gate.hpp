#pragma once

#include <grpcpp/server_context.h>

#include <array>
#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "core/backend.hpp"
#include "server/allowance.hpp"
#include "server/settings.hpp"
#include "server/telemetry.hpp"

namespace gptape::server {

// What every call passes through: the token, the queue's bounds, the status for an error, and the count.
class Gate {
 public:
  Gate(const Settings& settings, const Backend& backend, Telemetry& telemetry);

  // A call with no `bytes` is too slight to take a place in the queue.
  grpc::Status pass(grpc::ServerContext& context, const std::string& method, std::optional<std::size_t> bytes,
                    const std::function<void()>& handler);

  void close() { is_closed_ = true; }
  [[nodiscard]] Allowance::Load load() const { return queue_.load(); }
  [[nodiscard]] std::size_t calls() const { return calls_; }

 private:
  using Digest = std::array<unsigned char, 32>;

  void check_token(const grpc::ServerContext& context) const;
  [[nodiscard]] grpc::Status status_of(const Error& error) const;

  const Backend& backend_;
  Telemetry& telemetry_;
  std::optional<Digest> token_;
  Allowance queue_;
  std::atomic<std::size_t> calls_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace gptape::server
