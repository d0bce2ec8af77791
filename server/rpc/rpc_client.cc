#include "server/rpc/rpc_client.h"

#include <atomic>

#include "schema/channel/call.h"

namespace epitaph {
namespace {

using google::protobuf::Message;

constexpr int kDeadlineExceeded = 4;
constexpr int kUnimplemented = 12;

Status call_once(const ServerChannel& server, std::string_view token, const Message& request,
                 Message& response) {
  const Method& method = method_for(request);
  const std::chrono::minutes timeout(method.scope >= Scope::kAdmin ? 30 : 1);
  const CallOutcome outcome = call_server(server, method.path, token, timeout, request, response);
  if (outcome.too_large) {
    return {Status::Code::kTooLarge,
            fmt::format("the request is too large for the proxy at {}", server.address)};
  }
  if (outcome.code == kUnimplemented && outcome.message.empty()) {
    return {Status::Code::kInternal,
            fmt::format("the server at {} does not know the call {}: upgrade it", server.address,
                        method.name)};
  }
  const std::string& why = outcome.message;
  Status status{static_cast<Status::Code>(outcome.code), why, outcome.pushback};
  if (status.code == Status::Code::kUnavailable || outcome.code == kDeadlineExceeded) {
    status.code = Status::Code::kUnavailable;
    status.message = fmt::format("the server at {} is unavailable: {}", server.address, why);
    // Something listens there, and hung up on what it was sent.
    if (why.find("Socket closed") != why.npos || why.find("reset by peer") != why.npos) {
      status.message += "; if it uses TLS, write https://HOST:PORT";
    }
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
