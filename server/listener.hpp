#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>

#include "server/address.hpp"
#include "server/settings.hpp"

namespace gptape::server {

// Refuses an address that other machines can reach, unless there are both TLS and a token, or `insecure`.
void check_exposure(const Address& address, const Settings& settings);

// Serves `service`, health and reflection, and logs the address once it does.
std::unique_ptr<grpc::Server> listen(const Address& address, const Settings& settings, grpc::Service& service);

}  // namespace gptape::server
