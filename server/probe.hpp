#pragma once

#include <string>

namespace gptape::server {

// Whether the server at an address, with or without TLS, reports that it is healthy.
bool is_serving(const std::string& address);

}  // namespace gptape::server
