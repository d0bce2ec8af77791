#pragma once

#include <chrono>
#include <vector>

#include "handler/spool/drain.h"
#include "handler/spool/split_upload.h"
#include "schema/channel/channel.h"

namespace epitaph {
namespace v1 {
class HeartbeatRequest;
}

// Sends reports to the first server that takes them, starting with the one that last did.
class Sender {
 public:
  // The token and the certificates are read now, so a new Sender sees their renewal. The servers
  // share the timeout, which grows with the size of a batch.
  static Result<Sender> open(const ChannelSettings& settings, std::chrono::milliseconds timeout);

  // As a ReportSink.
  std::vector<Receipt> send(std::vector<v1::Report>& batch);

  // A server that is too old to know the call counts as having taken it.
  Result<> send(const v1::HeartbeatRequest& heartbeat);

  // How long a busy server has asked us to stay away. Capped.
  std::chrono::milliseconds pushback() const { return pushback_; }

 private:
  Sender() = default;

  // As an UploadCall.
  Result<> call(const v1::UploadBatchRequest& request, v1::UploadBatchResponse& response);

  std::vector<ServerChannel> servers_;
  std::string token_;
  std::chrono::milliseconds timeout_{};
  std::chrono::milliseconds pushback_{};
};

}  // namespace epitaph
