#include <absl/strings/ascii.h>
#include <absl/synchronization/mutex.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <jemalloc/jemalloc.h>
#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "core/messages.hpp"
#include "server/device.hpp"
#include "server/listener.hpp"
#include "server/probe.hpp"
#include "server/serve.hpp"

// Freed memory stays at hand for the next request, however large, and goes back to the system within two seconds.
// Threads have no caches and few arenas, or a server would keep the traces of its busiest moment for ever.
const char* malloc_conf =
    "background_thread:true,max_background_threads:1,dirty_decay_ms:2000,oversize_threshold:0,narenas:4,tcache:false";

namespace gptape::server {
namespace {

std::string read_file(const std::string& path) {
  if (std::filesystem::is_directory(path)) refuse("{} is a folder", quote(path));
  std::ifstream file(path, std::ios::binary);
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.empty()) refuse("{} cannot be read, or is empty", quote(path));
  return text;
}

// An editor may add a byte-order mark and a line end. No message shows any of the token.
std::string checked_token(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  absl::StripAsciiWhitespace(&text);
  if (text.empty() || text.size() > 1000 || !std::ranges::all_of(text, absl::ascii_isgraph)) {
    refuse("the token must be one word of 1 to 1000 printable ASCII characters");
  }
  return text;
}

void add_options(CLI::App& app, Settings& settings) {
  const auto positive = CLI::Range(1, 1'000'000);
  const auto bytes = CLI::AsSizeValue(false).description("");
  app.add_option("--listen", settings.listen, "HOST:PORT or unix:PATH; port 0 picks a free one");
  app.add_option("--device", settings.device, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", settings.threads, "Threads for compiling, and for scoring on the CPU")
      ->check(CLI::Range(1, 4096));
  app.add_option("--memory-limit", settings.memory_limit,
                 "Device memory to use at most, such as 8GiB; by default 90% of a GPU's, or half of the host's")
      ->transform(bytes)
      ->check(CLI::Range(std::size_t{4} << 20, std::size_t{1} << 50).description(""))
      ->default_str("");
  app.add_option("--queue-requests", settings.queue_requests, "Requests to take on at once")->check(positive);
  app.add_option("--queue-bytes", settings.queue_bytes, "Their size in all, such as 512MiB")
      ->transform(bytes)
      ->check(CLI::Range(std::size_t{1}, std::size_t{1} << 50).description(""));
  app.add_option("--stall-seconds", settings.stall_seconds, "How long a stream may wait for its client")
      ->check(positive);
  app.add_option("--drain-seconds", settings.drain_seconds, "How long running calls may take after SIGTERM");
  app.add_option("--metrics", settings.metrics, "HOST:PORT at which to serve Prometheus metrics");

  const auto add_file = [&](const std::string& name, const std::function<void(std::string)>& take, const char* help) {
    return app.add_option_function<std::string>(
        name, [take](const std::string& path) { take(read_file(path)); }, help);
  };
  auto* certificate = add_file(
      "--tls-cert", [&](std::string text) { settings.tls_certificate = std::move(text); },
      "A PEM file with the certificate chain");
  auto* key = add_file(
      "--tls-key", [&](std::string text) { settings.tls_key = std::move(text); }, "A PEM file with its private key");
  key->needs(certificate->needs(key));
  add_file(
      "--token-file", [&](std::string text) { settings.token = checked_token(std::move(text)); },
      "A file with the bearer token that calls need; by default, GPTAPE_TOKEN");
  app.add_flag("--insecure", settings.insecure, "Allow an address beyond loopback without both TLS and a token");
  app.add_option("--parent", settings.parent,
                 "For gptape.connect(): end with this process, and remove the socket's folder")
      ->group("");
}

// Before any thread starts, so that all of them inherit the mask.
sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // Whoever read the log may have gone.
  return signals;
}

void start(const Settings& settings, const sigset_t& signals) {
  // Debian builds Abseil with a check that slows each of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // The libraries' messages may hold what a caller sent.
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel, const char*, int, const std::string& message) {
    spdlog::warn("Protobuf: {}", absl::Utf8SafeCHexEscape(message));
  });
  gpr_set_log_function(
      [](gpr_log_func_args* entry) { spdlog::warn("gRPC: {}", absl::Utf8SafeCHexEscape(entry->message)); });

  const Address address(settings.listen);
  check_exposure(address, settings);
  const auto backend = open_device(settings.device);
  serve(settings, address, *backend, [&] {
    constexpr timespec kInterval{.tv_sec = 0, .tv_nsec = 100'000'000};
    // The parent is polled for: the kernel's own notice would come when the thread that started us ends.
    if (sigtimedwait(&signals, nullptr, &kInterval) < 0) return settings.parent != 0 && getppid() != settings.parent;
    // A second signal does not wait. As a container's first process, the server would otherwise ignore it.
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int number) { _exit(128 + number); });
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    return true;
  });
  if (settings.parent != 0 && !address.socket_path().empty()) {
    rmdir(std::filesystem::path(address.socket_path()).parent_path().c_str());
  }
}

int run(int argc, char** argv) {
  const sigset_t signals = block_stop_signals();
  Settings settings{.threads = tbb::info::default_concurrency()};
  CLI::App app("Scores genetic-programming populations over gRPC.", "gptape-server");
  // The last of a repeated option counts, so that a container's user can override its image.
  app.option_defaults()->always_capture_default()->take_last();
  app.set_version_flag("--version", GPTAPE_VERSION);
  add_options(app, settings);
  const CLI::Option* listing = app.add_flag("--list-devices")->description("List the devices and exit");
  const CLI::Option* probed =
      app.add_option("--probe")->description("Exit with 0 if the server at this address is healthy");
  CLI11_PARSE(app, argc, argv);

  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, settings.threads);
  if (*probed) {
    gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
    const bool is_healthy = is_serving(probed->as<std::string>());
    fmt::print("{}\n", is_healthy ? "serving" : "not serving");
    return is_healthy ? 0 : 1;
  }
  if (*listing) {
    fmt::print("{}", list_devices());
    return 0;
  }
  const char* token = std::getenv("GPTAPE_TOKEN");
  if (settings.token.empty() && token != nullptr) settings.token = checked_token(token);
  start(settings, signals);
  return 0;
}

}  // namespace
}  // namespace gptape::server

int main(int argc, char** argv) {
  try {
    spdlog::set_default_logger(spdlog::stderr_color_mt("gptape"));
    spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$: %v");
    spdlog::cfg::load_env_levels();
    return gptape::server::run(argc, argv);
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return 1;
  }
}
