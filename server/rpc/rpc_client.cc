#include "server/rpc/rpc_client.h"

#include <google/protobuf/message.h>
#include <grpcpp/channel.h>
#include <grpcpp/impl/client_unary_call.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/rpc_method.h>

#include <atomic>
#include <charconv>

namespace epitaph {
namespace {

using google::protobuf::Message;

Status call_once(const ServerChannel& server, std::string_view token, const Message& request,
                 Message& response) {
  const Method& method = method_for(request);
  grpc::ClientContext context;
  prepare_call(context, token, std::chrono::minutes(method.scope >= Scope::kAdmin ? 30 : 1));
  const grpc::Status result = grpc::internal::BlockingUnaryCall(
      server.channel.get(), {method.path.c_str(), grpc::internal::RpcMethod::NORMAL_RPC}, &context,
      request, &response);
  Status status{static_cast<Status::Code>(result.error_code()), result.error_message()};
  if (result.error_code() == grpc::UNAVAILABLE || result.error_code() == grpc::DEADLINE_EXCEEDED) {
    status = {Status::Code::kUnavailable,
              fmt::format("the server at {} is unavailable: {}", server.address, status.message)};
    // Something listens there, and hung up on what it was sent.
    const std::string& why = result.error_message();
    if (why.find("Socket closed") != why.npos || why.find("reset by peer") != why.npos) {
      status.message += "; if it uses TLS, write https://HOST:PORT";
    }
  }
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto pushback = trailers.find(kPushbackTrailer); pushback != trailers.end()) {
    int milliseconds = 0;
    std::from_chars(pushback->second.begin(), pushback->second.end(), milliseconds);
    status.retry_after = std::chrono::milliseconds(milliseconds);
  }
  return status;
}

class RpcClient final : public Api {
 public:
  explicit RpcClient(std::vector<ServerChannel> servers) : servers_(std::move(servers)) {}

  Status call(std::string_view token, const Message& request, Message& response) override {
    Status status;
    const size_t first = preferred_;
    for (size_t tried = 0; tried < servers_.size(); ++tried) {
      const size_t index = preferred_ = (first + tried) % servers_.size();
      status = call_once(servers_[index], token, request, response);
      if (status.code != Status::Code::kUnavailable) break;
    }
    return status;
  }

 private:
  std::vector<ServerChannel> servers_;
  std::atomic<size_t> preferred_ = 0;
};

}  // namespace

Result<std::unique_ptr<Api>> connect_to_server(const ChannelSettings& settings) {
  auto servers = open_channels(settings);
  if (!servers) return servers.error();
  return std::unique_ptr<Api>(std::make_unique<RpcClient>(std::move(*servers)));
}

}  // namespace epitaph
