#include "server/gate.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>

#include "core/stopwatch.hpp"

namespace gptape::server {
namespace {

// Digests have one length, so that comparing them tells nothing of the token's.
auto digest_of(std::string_view token) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

}  // namespace

Gate::Gate(const Settings& settings, const Backend& backend, Telemetry& telemetry)
    : backend_(backend), telemetry_(telemetry), queue_("requests", {settings.queue_requests, settings.queue_bytes}) {
  if (!settings.token.empty()) token_ = digest_of(settings.token);
}

grpc::Status Gate::pass(grpc::ServerContext& context, const std::string& method, std::optional<std::size_t> bytes,
                        const std::function<void()>& handler) {
  const Stopwatch stopwatch;
  grpc::Status status;
  try {
    check_token(context);
    const Allowance::Ticket place = bytes ? queue_.admit(*bytes) : Allowance::Ticket();
    if (place && is_closed_) throw Error(Error::Kind::kBusy, "the server is stopping");
    const absl::Cleanup count = [&] { calls_ += place ? 1 : 0; };
    handler();
  } catch (const Error& error) {
    status = status_of(error);
  } catch (const std::bad_alloc&) {
    status = {grpc::RESOURCE_EXHAUSTED, "the server is out of memory"};
  } catch (const std::exception& error) {
    status = {grpc::INTERNAL, error.what()};
  }
  if (status.error_code() == grpc::INTERNAL) spdlog::error("{}", absl::Utf8SafeCHexEscape(status.error_message()));
  telemetry_.count_call(method, status.error_code(), stopwatch.seconds());
  return status;
}

void Gate::check_token(const grpc::ServerContext& context) const {
  if (!token_) return;
  constexpr absl::string_view kScheme = "Bearer ";
  const auto found = context.client_metadata().find("authorization");
  const std::string header =
      found == context.client_metadata().end() ? "" : std::string(found->second.begin(), found->second.end());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    throw Error(Error::Kind::kUnauthenticated, "the server needs a bearer token, and the call has none");
  }
  if (CRYPTO_memcmp(digest_of(header.substr(kScheme.size())).data(), token_->data(), token_->size()) != 0) {
    throw Error(Error::Kind::kUnauthenticated, "the token is wrong");
  }
}

grpc::Status Gate::status_of(const Error& error) const {
  switch (error.kind()) {
    case Error::Kind::kBadInput: return {grpc::INVALID_ARGUMENT, error.what()};
    case Error::Kind::kNotFound: return {grpc::NOT_FOUND, error.what()};
    case Error::Kind::kTooLarge: return {grpc::RESOURCE_EXHAUSTED, error.what()};
    case Error::Kind::kBusy: return {grpc::UNAVAILABLE, error.what()};
    case Error::Kind::kUnauthenticated: return {grpc::UNAUTHENTICATED, error.what()};
    case Error::Kind::kCancelled: return {grpc::CANCELLED, error.what()};
    // A server whose device has died is about to end, and its successor can answer.
    default: return {backend_.fatal_fault().empty() ? grpc::INTERNAL : grpc::UNAVAILABLE, error.what()};
  }
}

}  // namespace gptape::server
