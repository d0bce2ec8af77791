#include "handler/upload/sender.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <charconv>

#include "epitaph/v1/ingest.grpc.pb.h"
#include "epitaph/v1/report.pb.h"
#include "handler/spool/trim.h"

namespace epitaph {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kMaxPushback = std::chrono::minutes(5);
// The slowest link on which a large batch still arrives.
constexpr size_t kBytesPerMillisecond = 100;

milliseconds pushback_of(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto trailer = trailers.find(kPushbackTrailer);
  int64_t count = 0;
  if (trailer != trailers.end())
    std::from_chars(trailer->second.begin(), trailer->second.end(), count);
  return std::clamp(milliseconds(count), milliseconds(0), kMaxPushback);
}

// gRPC puts the layers of its own attempt before the reason why it could not connect.
std::string reason_of(const grpc::Status& status) {
  constexpr std::string_view kLast = "Failed to connect to remote host: ";
  std::string message = status.error_message();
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
  const milliseconds timeout =
      timeout_ + milliseconds(request.ByteSizeLong() / kBytesPerMillisecond);

  std::string why;
  for (size_t tried = 0; tried < servers_.size(); ++tried) {
    const ServerChannel& server = servers_.front();
    grpc::ClientContext context;
    prepare_call(context, token_, timeout);
    v1::UploadBatchResponse response;
    const grpc::Status status =
        v1::Ingest::NewStub(server.channel)->UploadBatch(&context, request, &response);
    if (status.ok()) {
      std::vector<Receipt> receipts;
      std::ranges::transform(response.results(), std::back_inserter(receipts), receipt_of);
      return receipts;
    }
    pushback_ = std::max(pushback_, pushback_of(context));
    why += fmt::format("{}cannot upload to {}: {}", tried > 0 ? "; " : "", server.address,
                       reason_of(status));
    std::ranges::rotate(servers_, servers_.begin() + 1);
  }
  return {{Receipt::kLater, why}};
}

}  // namespace epitaph
