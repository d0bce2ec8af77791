#include "handler/upload/sender.h"

#include <algorithm>

#include "epitaph/v1/ingest.pb.h"
#include "epitaph/v1/report.pb.h"
#include "handler/spool/trim.h"
#include "schema/channel/call.h"

namespace epitaph {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kMaxPushback = std::chrono::minutes(5);
constexpr int kUnimplemented = 12;
// The slowest link on which a large batch still arrives.
constexpr size_t kBytesPerMillisecond = 100;

// gRPC puts the layers of its own attempt before the reason why it could not connect.
std::string reason_of(std::string message) {
  constexpr std::string_view kLast = "Failed to connect to remote host: ";
  if (const size_t at = message.find(kLast); at != message.npos)
    message.erase(0, at + kLast.size());
  return message;
}

Receipt receipt_of(const v1::UploadResponse& result) {
  if (result.outcome() == v1::UploadResponse::REJECTED) {
    return {Receipt::kRejected, "the server rejected it: " + result.rejection()};
  }
  if (result.outcome() == v1::UploadResponse::OUTCOME_UNSPECIFIED) {
    return {Receipt::kLater, "the server did not say what became of a report"};
  }
  return {Receipt::kStored};
}

}  // namespace

Result<Sender> Sender::open(const ChannelSettings& settings, milliseconds timeout) {
  auto servers = open_channels(settings);
  if (!servers) return servers.error();
  auto token = read_token(settings);
  if (!token) return token.error();
  Sender sender;
  sender.servers_ = std::move(*servers);
  sender.token_ = std::move(*token);
  sender.timeout_ = timeout / sender.servers_.size();
  return sender;
}

std::vector<Receipt> Sender::send(std::vector<v1::Report>& batch) {
  v1::UploadBatchRequest request;
  for (v1::Report& report : batch) {
    trim_report(report);
    report.SerializeToString(request.add_reports());
  }
  v1::UploadBatchResponse response;
  const Result<> sent = upload_in_parts(request, response, std::bind_front(&Sender::call, this));
  std::vector<Receipt> receipts;
  std::ranges::transform(response.results(), std::back_inserter(receipts), receipt_of);
  if (!sent) receipts.push_back({Receipt::kLater, sent.error().message});
  return receipts;
}

Result<> Sender::send(const v1::HeartbeatRequest& heartbeat) {
  std::string why;
  bool is_unknown_call = false;
  for (const ServerChannel& server : servers_) {
    v1::HeartbeatResponse response;
    const CallOutcome outcome =
        call_server(server, "/epitaph.v1.Ingest/Heartbeat", token_, timeout_, heartbeat, response);
    if (outcome.code == 0) return {};
    // An older server gives no reason. A proxy's 404 has the same code, and is worth a line.
    is_unknown_call |= outcome.code == kUnimplemented && outcome.message.empty();
    why += fmt::format("{}cannot send a heartbeat to {}: {}", why.empty() ? "" : "; ",
                       server.address, reason_of(outcome.message));
  }
  return is_unknown_call ? Result<>() : Error{why};
}

Result<> Sender::call(const v1::UploadBatchRequest& request, v1::UploadBatchResponse& response) {
  const milliseconds timeout =
      timeout_ + milliseconds(request.ByteSizeLong() / kBytesPerMillisecond);
  std::string why;
  for (size_t tried = 0; tried < servers_.size(); ++tried) {
    const ServerChannel& server = servers_.front();
    const CallOutcome outcome =
        call_server(server, "/epitaph.v1.Ingest/UploadBatch", token_, timeout, request, response);
    if (outcome.code == 0) return {};
    if (outcome.too_large) return Error{outcome.message, EMSGSIZE};
    pushback_ = std::clamp(outcome.pushback, pushback_, kMaxPushback);
    why += fmt::format("{}cannot upload to {}: {}", tried > 0 ? "; " : "", server.address,
                       reason_of(outcome.message));
    std::ranges::rotate(servers_, servers_.begin() + 1);
  }
  return Error{why};
}

}  // namespace epitaph
