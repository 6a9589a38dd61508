#include "server/address.hpp"

#include <absl/strings/numbers.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <memory>

#include "core/messages.hpp"

namespace gptape::server {
namespace {

bool is_loopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
}

bool resolves_to_loopback(std::string host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, nullptr, &found); error != 0) {
    refuse("cannot listen on {}: {}", quote(host), gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    if (!is_loopback(entry->ai_addr)) return false;
  }
  return true;
}

// gRPC deletes a socket that is in its way, even one that another server is listening on.
void check_socket_is_free(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    refuse("a socket's path must have 1 to {} bytes", sizeof address.sun_path - 1);
  }
  path.copy(std::data(address.sun_path), path.size());
  const int probe = socket(AF_UNIX, SOCK_STREAM, 0);
  const bool is_taken = connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  if (is_taken) refuse("cannot listen on {}: another server is", quote(path));
}

}  // namespace

Address::Address(std::string text) : text_(std::move(text)) {
  if (text_.starts_with("unix:")) {
    socket_path_ = text_.substr(text_.starts_with("unix://") ? 7 : 5);
    check_socket_is_free(socket_path_);
    return;
  }
  const std::size_t colon = text_.rfind(':');
  unsigned port = 0;
  if (colon == std::string::npos || colon == 0 || !absl::SimpleAtoi(text_.substr(colon + 1), &port) || port > 65535) {
    refuse("the address must be HOST:PORT or unix:PATH, not {}", quote(text_));
  }
  is_local_ = resolves_to_loopback(text_.substr(0, colon));
}

std::string Address::with_port(int port) const {
  return socket_path_.empty() ? fmt::format("{}:{}", text_.substr(0, text_.rfind(':')), port) : text_;
}

}  // namespace gptape::server
