#include "server/listener.hpp"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "core/messages.hpp"
#include "gptape/v1/gptape.grpc.pb.h"

namespace gptape::server {
namespace {

std::shared_ptr<grpc::ServerCredentials> credentials_for(const Settings& settings) {
  if (settings.tls_certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({settings.tls_key, settings.tls_certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

void check_exposure(const Address& address, const Settings& settings) {
  const bool has_tls = !settings.tls_certificate.empty();
  if (address.is_local() || (has_tls && !settings.token.empty())) return;
  const std::string_view lacks = has_tls ? "a token" : settings.token.empty() ? "TLS and a token" : "TLS";
  if (!settings.insecure) {
    refuse("other machines can reach {}, so it needs {}; pass --insecure to do without", address.text(), lacks);
  }
  spdlog::warn("other machines may reach {}, and it lacks {}", address.text(), lacks);
}

std::unique_ptr<grpc::Server> listen(const Address& address, const Settings& settings, grpc::Service& service) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  umask(S_IRWXG | S_IRWXO);  // A Unix socket is for its own user alone.

  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address.text(), credentials_for(settings), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second server would silently share the port.
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // gRPC's defaults suit small messages: they would cut a population into many frames, reads and round trips.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  builder.AddChannelArgument(GRPC_ARG_TCP_READ_CHUNK_SIZE, 256 << 10);
  // Spare threads wait for calls, where gRPC would otherwise end one and start another for most calls.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
  // A call whose client has vanished ends within a minute. Clients may check on the server in the same way.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // A message is whole before the queue can refuse it, so this bounds those that are still arriving.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(settings.queue_bytes + std::size_t{3} * kMaxMessageBytes));
  builder.RegisterService(&service);
  auto server = builder.BuildAndStart();
  if (!server) {
    refuse("cannot listen on {}; is it in use{}?", quote(address.text()),
           settings.tls_certificate.empty() ? "" : ", or are the certificate and key no PEM pair");
  }
  server->GetHealthCheckService()->SetServingStatus(v1::Evaluator::service_full_name(), true);

  spdlog::info("listening on {}", address.with_port(port));
  return server;
}

}  // namespace gptape::server
