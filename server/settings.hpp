#pragma once

#include <sys/types.h>

#include <string>

namespace gptape::server {

inline constexpr int kMaxMessageBytes = 1 << 30;
inline constexpr std::size_t kMaxDatasets = 10'000;

// The command line. main.cpp describes each option.
struct Settings {
  std::string listen = "127.0.0.1:50051";
  std::string metrics;
  std::string device = "auto";
  int threads = 0;
  std::size_t memory_limit = 0;  // 0 leaves the back end's own.

  std::size_t queue_requests = 64;
  std::size_t queue_bytes = kMaxMessageBytes;
  unsigned stall_seconds = 60;
  unsigned drain_seconds = 30;

  std::string tls_certificate;  // These two are the files' contents.
  std::string tls_key;
  std::string token;
  bool insecure = false;

  pid_t parent = 0;
};

}  // namespace gptape::server
