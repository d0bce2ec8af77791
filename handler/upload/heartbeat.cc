#include "handler/upload/heartbeat.h"

#include <algorithm>

#include "epitaph/v1/ingest.pb.h"
#include "handler/upload/sender.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

void describe(const Spool& spool, v1::HeartbeatRequest& heartbeat) {
  const std::vector<SpoolEntry> waiting = spool.list();
  heartbeat.set_spool_reports(waiting.size());
  heartbeat.set_spool_rejected(spool.list(".report", "rejected").size());
  if (waiting.empty()) return;
  uint64_t bytes = 0;
  for (const SpoolEntry& entry : waiting) bytes += entry.disk_bytes;
  heartbeat.set_spool_bytes(bytes);
  const auto waited = std::chrono::system_clock::now().time_since_epoch() -
                      std::chrono::nanoseconds(waiting.front().written_ns);
  heartbeat.set_spool_oldest_ms(std::max<int64_t>(waited / std::chrono::milliseconds(1), 0));
}

}  // namespace

Result<> send_heartbeat(int input, const std::string& state_directory,
                        std::chrono::milliseconds timeout) {
  const auto bytes = read_all(input, kMaxUploadBytes);
  if (!bytes) return bytes.error();
  v1::HeartbeatRequest heartbeat;
  if (!heartbeat.ParseFromString(*bytes)) return failure("standard input holds no heartbeat");
  // A handler without a spool sends its reports directly.
  if (const auto spool = Spool::open(state_directory)) describe(*spool, heartbeat);
  auto sender = Sender::open(ChannelSettings::from_environment(), timeout);
  return sender ? sender->send(heartbeat) : sender.error();
}

}  // namespace epitaph
