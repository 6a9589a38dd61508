#include "server/telemetry.hpp"

#include <absl/status/status.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <spdlog/spdlog.h>

#include "server/address.hpp"

namespace gptape::server {
namespace {

template <class Builder>
auto& family(Builder builder, prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return builder.Name("gptape_" + name).Help(help).Register(registry);
}

}  // namespace

Telemetry::Telemetry(const std::string& address)
    : calls_(family(prometheus::BuildCounter(), *registry_, "requests_total", "Requests that have ended.")),
      work_(
          family(prometheus::BuildCounter(), *registry_, "node_rows_total", "Nodes times rows of finished requests.")),
      seconds_(family(prometheus::BuildHistogram(), *registry_, "request_seconds", "The time of a request's stages.")),
      evictions_(family(prometheus::BuildCounter(), *registry_, "evictions_total", "Datasets evicted.").Add({})) {
  if (address.empty()) return;
  const Address place(address);
  if (!place.socket_path().empty()) refuse("--metrics must be HOST:PORT");
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address, 1);
  } catch (const std::exception&) {
    refuse("cannot serve metrics on {}; is it in use?", quote(address));
  }
  exposer_->RegisterCollectable(registry_);
  if (!place.is_local()) spdlog::warn("anyone who can reach {} can read the metrics", address);
  spdlog::info("metrics on http://{}/metrics", place.with_port(exposer_->GetListeningPorts().front()));
}

void Telemetry::count_call(const std::string& method, grpc::StatusCode code, double seconds) {
  if (!exposer_) return;
  calls_.Add({{"method", method}, {"status", absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}})
      .Increment();
  if (code == grpc::OK) observe(method, "total", seconds);
}

void Telemetry::count_stages(const std::string& method, const v1::Timing& timing) {
  if (!exposer_) return;
  observe(method, "compile", timing.compile());
  observe(method, "device", timing.device());
}

void Telemetry::count_work(const std::string& method, double nodes_times_rows) {
  if (exposer_) work_.Add({{"method", method}}).Increment(nodes_times_rows);
}

void Telemetry::set(const Levels& levels) {
  if (!exposer_) return;
  // The registry gives back a family that it already has.
  const auto set_gauge = [&](const std::string& name, const std::string& help, std::size_t value) {
    family(prometheus::BuildGauge(), *registry_, name, help).Add({}).Set(static_cast<double>(value));
  };
  set_gauge("queue_requests", "Requests that are running or waiting.", levels.queue.count);
  set_gauge("queue_bytes", "The size of those requests.", levels.queue.bytes);
  set_gauge("datasets", "Resident datasets.", levels.datasets);
  set_gauge("dataset_bytes", "The device memory that datasets take.", levels.dataset_bytes);
  set_gauge("memory_used_bytes", "The device memory that datasets and buffers take.", levels.memory_used);
  set_gauge("memory_limit_bytes", "The most that they may take.", levels.memory_limit);
  evictions_.Increment(static_cast<double>(levels.evictions) - evictions_.Value());
}

void Telemetry::observe(const std::string& method, const std::string& stage, double seconds) {
  static const prometheus::Histogram::BucketBoundaries bounds{1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1,
                                                              0.3,  1,    3,    10,   30,   100};
  seconds_.Add({{"method", method}, {"stage", stage}}, bounds).Observe(seconds);
}

}  // namespace gptape::server
