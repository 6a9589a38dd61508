#pragma once

#include <functional>

#include "core/backend.hpp"
#include "server/address.hpp"
#include "server/settings.hpp"

namespace gptape::server {

// Serves until `waits_for_stop`, which must return within a tenth of a second, gives true. Running calls then have
// their time to end. If the device dies instead, this stops serving and throws.
void serve(const Settings& settings, const Address& address, Backend& backend,
           const std::function<bool()>& waits_for_stop);

}  // namespace gptape::server
