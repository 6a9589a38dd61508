#pragma once

#include <string>

namespace gptape::server {

// HOST:PORT or unix:PATH.
class Address {
 public:
  // Refuses text that is neither.
  explicit Address(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }
  // Empty unless this is a Unix socket.
  [[nodiscard]] const std::string& socket_path() const { return socket_path_; }
  // Whether no other machine can reach it.
  [[nodiscard]] bool is_local() const { return is_local_; }
  // The text, with the port that was picked.
  [[nodiscard]] std::string with_port(int port) const;

 private:
  std::string text_;
  std::string socket_path_;
  bool is_local_ = true;
};

}  // namespace gptape::server
