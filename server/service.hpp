#pragma once

#include "gptape/v1/gptape.grpc.pb.h"
#include "server/dataset_store.hpp"

namespace gptape::server {

// The handlers of gptape.v1. Each call has a thread of its own.
class Service final : public v1::Evaluator::Service {
 public:
  explicit Service(Backend& backend) : backend_(backend), datasets_(backend) {}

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
  Backend& backend_;
  DatasetStore datasets_;
};

}  // namespace gptape::server
