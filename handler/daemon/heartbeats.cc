#include "handler/daemon/heartbeats.h"

#include <sys/utsname.h>

#include "epitaph/v1/ingest.pb.h"
#include "handler/process/log.h"
#include "handler/process/uploader.h"
#include "handler/spool/filing.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// A command that ends sooner than this does not pay for a heartbeat.
constexpr milliseconds kSoon = 5s;
constexpr milliseconds kLeavingTime = 2s;
constexpr milliseconds kUploaderPoll = 250ms;

WatchedTime::Time now() { return std::chrono::steady_clock::now(); }

}  // namespace

Heartbeats::Heartbeats(EventLoop& loop, const HandlerSettings& settings, bool resident)
    : loop_(loop), settings_(settings), resident_(resident), watched_(now()), soon_(kSoon) {
  if (!settings.spool.outbound) return;
  id_ = new_report_id();
  send_soon();
}

std::shared_ptr<void> Heartbeats::watch(const Subject& subject, std::string_view vm_command) {
  if (!settings_.spool.outbound) return nullptr;
  Labels labels = labels_of(subject, settings_, vm_command);
  const WatchedTime::Begun begun = watched_.begin(labels, now());
  if (begun == WatchedTime::Begun::kUncounted) return nullptr;
  if (begun == WatchedTime::Begun::kFirst) send_soon();
  return {this, [labels = std::move(labels)](Heartbeats* self) {
            if (self->watched_.end(labels, now())) self->send_soon();
          }};
}

// The wait doubles with each change, so that jobs that come and go do not cause a stream.
void Heartbeats::send_soon() {
  const milliseconds delay = std::min<milliseconds>(soon_, settings_.heartbeat_interval);
  if (has_left_ || (timer_ && next_.left() <= delay)) return;
  send_in(delay);
  soon_ = 2 * delay;
}

void Heartbeats::send_in(milliseconds delay) {
  next_ = Deadline::after(delay);
  timer_ = loop_.after(delay, [this, delay] {
    if (2 * delay > settings_.heartbeat_interval) soon_ = kSoon;
    // Or uploaders would pile up while a server is slow, and each would log the outage.
    if (uploader_ != 0) return send_in(kUploaderPoll);
    send(false);
  });
}

void Heartbeats::send(bool leaving) {
  v1::HeartbeatRequest heartbeat;
  heartbeat.set_handler(id_);
  heartbeat.set_sequence(++sequence_);
  heartbeat.set_interval_seconds(settings_.heartbeat_interval.count());
  heartbeat.set_leaving(leaving);
  heartbeat.set_version(EPITAPH_VERSION);
  if (utsname names{}; uname(&names) == 0) heartbeat.set_host(valid_utf8(names.nodename));
  const Labels own = own_labels(settings_);
  watched_.describe(now(), resident_ ? &own : nullptr, heartbeat);
  has_left_ = leaving;

  // Each handler has a pace of its own, so those that started together drift apart.
  const milliseconds interval = settings_.heartbeat_interval;
  send_in(interval - milliseconds(std::hash<std::string>()(id_) % (interval.count() / 10)));

  // An outage is logged once.
  const HeartbeatLog log = is_failing_ ? HeartbeatLog::kNowhere
                           : resident_ ? HeartbeatLog::kStderr
                                       : HeartbeatLog::kFile;
  const auto uploader = start_heartbeat(heartbeat.SerializeAsString(), log);
  uploader_ = uploader ? *uploader : 0;
  if (!uploader && !std::exchange(is_failing_, true) && resident_)
    log_line(uploader.error().message);
}

void Heartbeats::leave(bool has_filed) {
  if (!settings_.spool.outbound || has_left_ || (sequence_ == 0 && !has_filed)) return;
  send(true);
  // A server that is down delays no restart.
  if (!is_failing_) patience_ = loop_.after(kLeavingTime, [this] { patience_.reset(); });
}

void Heartbeats::resume() {
  uploader_ = 0;
  patience_.reset();
  if (std::exchange(has_left_, false)) send_soon();
}

void Heartbeats::reaped(pid_t pid, int status) {
  if (pid != uploader_) return;
  uploader_ = 0;
  patience_.reset();
  is_failing_ = status != 0;
  if (!is_failing_) watched_.acknowledge();
}

}  // namespace epitaph
