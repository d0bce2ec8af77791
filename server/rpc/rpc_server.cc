#include "server/rpc/rpc_server.h"

#include <absl/synchronization/mutex.h>
#include <google/protobuf/message.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/method_handler.h>

#include <deque>

#include "schema/channel/channel.h"
#include "server/api/tokens.h"

namespace epitaph {
namespace {

using google::protobuf::Message;
using Codec = grpc::SerializationTraits<Message>;

// Past the limit for an upload, so that one a little over it is told so in the API's own words.
constexpr int kMaxRequestBytes = kMaxUploadBytes + (4 << 20);
constexpr int kMostThreads = 256;
constexpr size_t kMostBufferedBytes = 96 << 20;

// One service of the API, from its table of methods: generated stubs would only repeat that.
class ApiService final : public grpc::Service {
 public:
  ApiService(Api& api, Scope scope) : api_(api) {
    using Handler =
        grpc::internal::RpcMethodHandler<ApiService, grpc::ByteBuffer, grpc::ByteBuffer>;
    for (const Method& method : methods()) {
      if (method.scope != scope) continue;
      const auto run = [&method](ApiService* self, grpc::ServerContext* context,
                                 const grpc::ByteBuffer* request, grpc::ByteBuffer* response) {
        return self->serve(method, *context, *request, *response);
      };
      AddMethod(new grpc::internal::RpcServiceMethod(
          method.path.c_str(), grpc::internal::RpcMethod::NORMAL_RPC, new Handler(run, this)));
    }
  }

 private:
  grpc::Status serve(const Method& method, grpc::ServerContext& context, grpc::ByteBuffer in,
                     grpc::ByteBuffer& out) {
    const std::unique_ptr<Message> request(method.request->New());
    const std::unique_ptr<Message> response(method.response->New());
    if (!Codec::Deserialize(&in, request.get()).ok()) {
      return {grpc::INVALID_ARGUMENT, "the request is not a valid " + request->GetTypeName()};
    }
    std::string_view token;
    const auto& headers = context.client_metadata();
    if (const auto header = headers.find("authorization"); header != headers.end()) {
      token = bearer_token({header->second.data(), header->second.size()});
    }
    const Status status = api_.call(token, *request, *response);
    if (status.retry_after.count() > 0) {
      context.AddTrailingMetadata(kPushbackTrailer, std::to_string(status.retry_after.count()));
    }
    // Clients drop a call whose trailers pass 8 KiB.
    if (!status)
      return {static_cast<grpc::StatusCode>(status.code), status.message.substr(0, 2000)};
    bool owned = false;
    return Codec::Serialize(*response, &out, &owned);
  }

  Api& api_;
};

Result<std::shared_ptr<grpc::ServerCredentials>> credentials_from(const TlsFiles& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  auto& own = options.pem_key_cert_pairs.emplace_back();
  const auto read = read_pem_files({{tls.certificate, &own.cert_chain},
                                    {tls.key, &own.private_key},
                                    {tls.client_ca, &options.pem_root_certs}});
  if (!read) return read.error();
  return grpc::SslServerCredentials(options);
}

}  // namespace

struct RpcServer::Running {
  std::deque<ApiService> services;
  std::unique_ptr<grpc::Server> server;
  int port = 0;
};

RpcServer::RpcServer() : running_(std::make_unique<Running>()) {}

Result<std::unique_ptr<RpcServer>> RpcServer::start(Api& api, const NetworkAddress& address,
                                                    const TlsFiles& tls) {
  const auto credentials = credentials_from(tls);
  if (!credentials) return credentials.error();
  std::unique_ptr<RpcServer> self(new RpcServer);
  Running& running = *self->running_;

  // Debian's Abseil otherwise enters each of gRPC's locks in a graph, under one lock of its own.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.text(), *credentials, &running.port);
  for (const Scope scope : {Scope::kIngest, Scope::kRead, Scope::kAdmin, Scope::kSymbols}) {
    builder.RegisterService(&running.services.emplace_back(api, scope));
  }
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMostThreads).Resize(kMostBufferedBytes));
  // Otherwise a thread is made and ended for nearly each call that waits for a commit.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostThreads / 2);
  // Otherwise a second server takes the same port, and half of the reports, without complaint.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostThreads / 2);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 120'000);
  running.server = builder.BuildAndStart();
  if (!running.server || running.port == 0) {
    return failure("cannot listen on {}: {}", address.text(),
                   tls.certificate.empty()
                       ? "the port is taken, or the address is not this host's"
                       : "the port is taken, or the key does not match the certificate");
  }
  return self;
}

RpcServer::~RpcServer() {
  if (!running_->server) return;
  running_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(300));
}

uint16_t RpcServer::port() const { return running_->port; }

}  // namespace epitaph
