#include "server/ingest/heartbeats.h"

#include <set>

#include "schema/text/text.h"

namespace epitaph {
namespace {

using Watch = v1::HeartbeatRequest::Watch;

constexpr int kMostWatches = 1000;
// A row of an index has to fit a third of PostgreSQL's page.
constexpr size_t kMostNameBytes = 512;
constexpr uint32_t kLongestInterval = 3600;
// These keep every sum far from overflowing.
constexpr uint64_t kLongestMs = uint64_t{1} << 40;
constexpr uint64_t kLargestAmount = uint64_t{1} << 52;
constexpr uint32_t kMostProcesses = 100'000;
// The uploader tries again at least twice a minute, and a busy server may put it off for five.
constexpr uint64_t kBacklogMs = 10 * 60'000;

Result<> check(const v1::HeartbeatRequest& request) {
  const std::string& id = request.handler();
  if (id.size() != 32 || id.find_first_not_of("0123456789abcdef") != id.npos) {
    return failure("a handler's id is 32 lower-case hex digits");
  }
  if (request.interval_seconds() < 1 || request.interval_seconds() > kLongestInterval) {
    return failure("the interval must be from 1 to {} seconds", kLongestInterval);
  }
  if (request.watches_size() > kMostWatches) {
    return failure("a heartbeat may have up to {} watches", kMostWatches);
  }
  if (std::max(request.sequence(), request.spool_bytes()) > kLargestAmount) {
    return failure("the sequence number or the size of the spool is impossibly large");
  }
  std::set<uint32_t> numbers;
  for (const Watch& watch : request.watches()) {
    if (!numbers.insert(watch.number()).second) {
      return failure("two watches have the number {}", watch.number());
    }
    if (watch.age_ms() > kLongestMs || watch.process_ms() > kLargestAmount ||
        watch.process_ms() > watch.age_ms() * kMostProcesses ||
        watch.processes() > kMostProcesses) {
      return failure("watch {} has an impossible age, time or count of processes", watch.number());
    }
  }
  return {};
}

WatchState state_of(const v1::HeartbeatRequest& request, const Watch& watch) {
  if (request.leaving()) return WatchState::kEnded;
  if (watch.idle()) return WatchState::kIdle;
  if (watch.processes() == 0) return WatchState::kEnded;
  return request.spool_oldest_ms() > kBacklogMs ? WatchState::kBacklogged : WatchState::kWatching;
}

Heartbeat heartbeat_of(const v1::HeartbeatRequest& request, int64_t now) {
  const auto ago = [now](uint64_t ms) {
    return now - static_cast<int64_t>(std::min(ms, kLongestMs)) * 1000;
  };
  const auto name = [](const std::string& text) {
    return stored_text(shortened(text, kMostNameBytes));
  };
  Heartbeat heartbeat{request.handler(), static_cast<int64_t>(request.sequence()),
                      request.interval_seconds() * kSecondUs};
  for (const Watch& watch : request.watches()) {
    heartbeat.watches.push_back(
        {.handler = request.handler(),
         .number = watch.number(),
         .service = name(watch.service()),
         .release = name(watch.release()),
         .host = name(request.host()),
         .pod = name(watch.pod()),
         .pod_namespace = name(watch.pod_namespace()),
         .node = name(watch.node()),
         .version = name(request.version()),
         .since_us = ago(watch.age_ms()),
         .state = state_of(request, watch),
         .heard_us = now,
         .processes = watch.idle() ? 0 : watch.processes(),
         .process_ms = static_cast<int64_t>(watch.process_ms()),
         .spool_reports = request.spool_reports(),
         .spool_bytes = static_cast<int64_t>(request.spool_bytes()),
         .spool_oldest_us = request.spool_reports() ? ago(request.spool_oldest_ms()) : 0,
         .spool_rejected = request.spool_rejected()});
  }
  return heartbeat;
}

}  // namespace

Status HeartbeatIngest::take(const v1::HeartbeatRequest& request) {
  if (const auto sound = check(request); !sound) return Status::invalid(sound.error().message);
  const Heartbeat heartbeat = heartbeat_of(request, now_us());
  const auto written = commits_.join(heartbeat, [this](auto heartbeats) {
    return store_.write([&](Writer& writer) { writer.record_heartbeats(heartbeats); });
  });
  return written ? Status() : Status{Status::Code::kUnavailable, written.error().message};
}

}  // namespace epitaph
