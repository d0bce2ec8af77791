#include "server/rpc/rpc_server.h"

#include <absl/synchronization/mutex.h>
#include <google/protobuf/message.h>
#include <grpc/grpc_security.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/method_handler.h>

#include <charconv>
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

// gRPC names a peer like "ipv4:127.0.0.1:41234".
uint16_t peer_port(const grpc::ServerContext& context) {
  const std::string peer = context.peer();
  uint16_t port = 0;
  std::from_chars(peer.data() + (peer.rfind(':') + 1), peer.data() + peer.size(), port);
  return port;
}

// One service of the API, from its table of methods: generated stubs would only repeat that.
class ApiService final : public grpc::Service {
 public:
  ApiService(Api& api, Listener& listener, Scope scope) : api_(api), listener_(listener) {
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
    const Listener::Answering answering(listener_, peer_port(context));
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
  Listener& listener_;
};

// Asks for the current certificates at each handshake. Only gRPC's C API offers that: the file
// watcher of its C++ API takes whatever it reads, a half-written key too.
class RenewedCredentials final : public grpc::ServerCredentials {
 public:
  explicit RenewedCredentials(const Certificates& certificates) : certificates_(certificates) {
    const auto demand = certificates.current()->pem.client_ca.empty()
                            ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
    credentials_ = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(demand, fetch, this));
  }
  ~RenewedCredentials() override { grpc_server_credentials_release(credentials_); }

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(), credentials_);
  }

  // Called at the start, and then on the listener's thread.
  static grpc_ssl_certificate_config_reload_status fetch(
      void* data, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<RenewedCredentials*>(data);
    const auto current = self.certificates_.current();
    if (std::exchange(self.fetched_, current) == current)
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const auto& [certificate, key, client_ca] = current->pem;
    const grpc_ssl_pem_key_cert_pair own{key.c_str(), certificate.c_str()};
    // It insists on roots, also where it asks no client for a certificate.
    const std::string& roots = client_ca.empty() ? certificate : client_ca;
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &own, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Certificates& certificates_;
  std::shared_ptr<const Certificates::Checked> fetched_;
  grpc_server_credentials* credentials_;
};

}  // namespace

struct RpcServer::Running {
  std::deque<ApiService> services;
  std::shared_ptr<grpc::ServerCredentials> credentials;
  std::unique_ptr<grpc::Server> server;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
};

RpcServer::RpcServer(Listener& listener)
    : listener_(listener), running_(std::make_unique<Running>()) {}

Result<std::unique_ptr<RpcServer>> RpcServer::start(Api& api, Listener& listener,
                                                    const Certificates& certificates) {
  std::unique_ptr<RpcServer> self(new RpcServer(listener));
  Running& running = *self->running_;

  // Debian's Abseil otherwise enters each of gRPC's locks in a graph, under one lock of its own.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  running.credentials = certificates.current() ? std::make_shared<RenewedCredentials>(certificates)
                                               : grpc::InsecureServerCredentials();
  // gRPC's own listener has no limit, and never accepts again after one error.
  running.acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, running.credentials);
  for (const Scope scope : {Scope::kIngest, Scope::kRead, Scope::kAdmin, Scope::kSymbols}) {
    builder.RegisterService(&running.services.emplace_back(api, listener, scope));
  }
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMostThreads).Resize(kMostBufferedBytes));
  // Otherwise a thread is made and ended for nearly each call that waits for a commit.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMostThreads / 2);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostThreads / 2);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 120'000);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  // Finds a host that has vanished in the middle of an upload.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 120'000);
  running.server = builder.BuildAndStart();
  if (!running.server) return failure("cannot start to serve gRPC");
  listener.start([&running](UniqueFd socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = socket.release();
    running.acceptor->HandleNewConnection(&connection);
  });
  return self;
}

RpcServer::~RpcServer() {
  listener_.stop();
  if (!running_->server) return;
  running_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(300));
}

}  // namespace epitaph
