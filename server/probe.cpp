#include "server/probe.hpp"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <future>

namespace gptape::server {
namespace {

// These have the wire forms of grpc.health.v1's messages, for which gRPC installs no header.
using HealthRequest = google::protobuf::Empty;
using HealthResponse = google::protobuf::Int32Value;
constexpr int kServing = 1;

bool check(const std::string& address, const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::TemplatedGenericStub<HealthRequest, HealthResponse> stub(
      grpc::CreateCustomChannel(address, credentials, arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
  const HealthRequest request;
  HealthResponse response;
  std::promise<bool> answered;
  stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request, &response,
                 [&](const grpc::Status& status) { answered.set_value(status.ok()); });
  return answered.get_future().get() && response.value() == kServing;
}

// The probe sends no secret, and reaches the server by a name that its certificate need not have.
std::shared_ptr<grpc::ChannelCredentials> unverified_tls() {
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(std::make_shared<grpc::experimental::NoOpCertificateVerifier>());
  return grpc::experimental::TlsCredentials(options);
}

}  // namespace

bool is_serving(const std::string& address) {
  return check(address, unverified_tls()) || check(address, grpc::InsecureChannelCredentials());
}

}  // namespace gptape::server
