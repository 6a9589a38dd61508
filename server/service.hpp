#pragma once

#include "gptape/v1/gptape.grpc.pb.h"
#include "server/dataset_store.hpp"
#include "server/gate.hpp"
#include "server/stall_watch.hpp"

namespace gptape::server {

// The handlers of gptape.v1. Each call has a thread of its own.
class Service final : public v1::Evaluator::Service {
 public:
  Service(const Settings& settings, Backend& backend);

  // Ends stalled streams and updates the metrics' levels. One thread must call it several times a second.
  void tend();
  void refuse_new_calls() { gate_.close(); }
  [[nodiscard]] bool is_busy() const { return gate_.load().count > 0; }
  // How many calls have left the queue so far.
  [[nodiscard]] std::size_t calls() const { return gate_.calls(); }

  grpc::Status Upload(grpc::ServerContext* context, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* response) override;
  grpc::Status Evaluate(grpc::ServerContext* context, const v1::EvaluateRequest* request,
                        v1::EvaluateResponse* response) override;
  grpc::Status FitConstants(grpc::ServerContext* context, const v1::FitConstantsRequest* request,
                            v1::FitConstantsResponse* response) override;
  grpc::Status Predict(grpc::ServerContext* context, const v1::PredictRequest* request,
                       grpc::ServerWriter<v1::PredictResponse>* writer) override;
  grpc::Status Parse(grpc::ServerContext* context, const v1::ParseRequest* request,
                     v1::ParseResponse* response) override;
  grpc::Status Explain(grpc::ServerContext* context, const v1::ExplainRequest* request,
                       v1::ExplainResponse* response) override;
  grpc::Status Drop(grpc::ServerContext* context, const v1::DropRequest* request, v1::DropResponse* response) override;
  grpc::Status Info(grpc::ServerContext* context, const v1::InfoRequest* request, v1::InfoResponse* response) override;

 private:
  // Checks a request, has find_scores(request, scoring, trees) do the work, and writes the answer.
  void score(const std::string& method, grpc::ServerContext* context, const v1::EvaluateRequest& request,
             v1::EvaluateResponse& response, const auto& find_scores);

  const Settings& settings_;
  Backend& backend_;
  Telemetry telemetry_;
  Gate gate_;
  Allowance uploads_;  // They gather in the host's memory, since only their hash tells whether the device has them.
  StallWatch stalls_;
  DatasetStore datasets_;
};

}  // namespace gptape::server
