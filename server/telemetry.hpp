#pragma once

#include <grpcpp/support/status.h>
#include <prometheus/exposer.h>
#include <prometheus/registry.h>

#include <memory>
#include <string>

#include "gptape/v1/gptape.pb.h"
#include "server/allowance.hpp"

namespace gptape::server {

// Prometheus metrics. No label holds a caller's text, so their number is bounded. Members are safe on any thread.
class Telemetry {
 public:
  struct Levels {
    Allowance::Load queue;
    std::size_t datasets;
    std::size_t dataset_bytes;
    std::size_t evictions;
    std::size_t memory_used;
    std::size_t memory_limit;
  };

  // Serves them at HOST:PORT, or nowhere if that is empty.
  explicit Telemetry(const std::string& address);

  void count_call(const std::string& method, grpc::StatusCode code, double seconds);
  void count_stages(const std::string& method, const v1::Timing& timing);
  void count_work(const std::string& method, double nodes_times_rows);
  void set(const Levels& levels);

 private:
  void observe(const std::string& method, const std::string& stage, double seconds);

  std::shared_ptr<prometheus::Registry> registry_ = std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Counter>& calls_;
  prometheus::Family<prometheus::Counter>& work_;
  prometheus::Family<prometheus::Histogram>& seconds_;
  prometheus::Counter& evictions_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace gptape::server
