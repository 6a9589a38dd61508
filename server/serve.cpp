#include "server/serve.hpp"

#include <spdlog/spdlog.h>

#include <thread>

#include "core/stopwatch.hpp"
#include "server/listener.hpp"
#include "server/service.hpp"

namespace gptape::server {
namespace {

// A busy server keeps its working memory at hand. After about five idle seconds, it gives that back.
constexpr int kIdleRoundsBeforeTrim = 50;

}  // namespace

void serve(const Settings& settings, const Address& address, Backend& backend,
           const std::function<bool()>& waits_for_stop) {
  if (settings.memory_limit != 0) backend.memory().set_limit(settings.memory_limit);
  Service service(settings, backend);
  service.tend();
  const auto server = listen(address, settings, service);

  std::string fault;
  for (std::size_t calls = 0, idle_rounds = 0; fault.empty() && !waits_for_stop(); fault = backend.fatal_fault()) {
    service.tend();
    const std::size_t earlier_calls = std::exchange(calls, service.calls());
    idle_rounds = calls == earlier_calls ? idle_rounds + 1 : 0;
    if (idle_rounds == kIdleRoundsBeforeTrim) backend.memory().free_all_spare_buffers();
  }

  spdlog::info("stopping");
  server->GetHealthCheckService()->Shutdown();
  service.refuse_new_calls();
  const Stopwatch draining;
  while (fault.empty() && service.is_busy() && draining.seconds() < settings.drain_seconds) {
    service.tend();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  // The last answers and the news of its health are still on their way. gRPC would wait longer, for idle clients too.
  server->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(std::min(settings.drain_seconds, 1U)));
  if (!fault.empty())
    throw Error(Error::Kind::kDevice, fmt::format("{} has failed for good: {}", backend.device(), fault));
}

}  // namespace gptape::server
