#include "handler/daemon/watched_time.h"

#include "epitaph/v1/ingest.pb.h"

namespace epitaph {
namespace {

using std::chrono::milliseconds;

// One more may stand for an idle handler.
constexpr size_t kMostWatches = 999;

v1::HeartbeatRequest::Watch& add_watch(const Labels& labels, uint32_t number,
                                       WatchedTime::Time::duration age,
                                       v1::HeartbeatRequest& heartbeat) {
  v1::HeartbeatRequest::Watch& watch = *heartbeat.add_watches();
  watch.set_number(number);
  watch.set_service(labels.service);
  watch.set_release(labels.release);
  watch.set_pod(labels.pod);
  watch.set_pod_namespace(labels.pod_namespace);
  watch.set_node(labels.node);
  watch.set_age_ms(std::chrono::ceil<milliseconds>(age).count());
  return watch;
}

}  // namespace

void WatchedTime::Watch::count(Time now) {
  time += std::chrono::duration_cast<std::chrono::microseconds>(now - counted_until) * processes;
  counted_until = now;
}

WatchedTime::Begun WatchedTime::begin(const Labels& labels, Time now) {
  if (!watches_.contains(labels)) {
    if (watches_.size() == kMostWatches) return Begun::kUncounted;
    watches_[labels] = {next_number_++, now, now};
  }
  Watch& watch = watches_[labels];
  watch.count(now);
  watch.was_described_as_ended = false;
  ++processes_;
  return ++watch.processes == 1 ? Begun::kFirst : Begun::kAnother;
}

bool WatchedTime::end(const Labels& labels, Time now) {
  Watch& watch = watches_.at(labels);
  watch.count(now);
  if (--processes_ == 0) {
    idle_since_ = now;
    idle_number_ = next_number_++;
  }
  return --watch.processes == 0;
}

void WatchedTime::describe(Time now, const Labels* idle_labels, v1::HeartbeatRequest& heartbeat) {
  for (auto& [labels, watch] : watches_) {
    watch.count(now);
    watch.was_described_as_ended = watch.processes == 0;
    auto& described = add_watch(labels, watch.number, now - watch.since, heartbeat);
    described.set_processes(watch.processes);
    described.set_process_ms(watch.time / milliseconds(1));
  }
  if (idle_labels != nullptr && processes_ == 0) {
    add_watch(*idle_labels, idle_number_, now - idle_since_, heartbeat).set_idle(true);
  }
}

void WatchedTime::acknowledge() {
  std::erase_if(watches_, [](const auto& entry) { return entry.second.was_described_as_ended; });
}

}  // namespace epitaph
