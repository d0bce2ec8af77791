#include "client/safe/crash.h"

#include <errno.h>
#include <string.h>

#include "client/safe/free_log.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/system.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

// What the first thread gets, after its release, to end the process its own way.
constexpr int kGraceMs = 1000;
constexpr int64_t kSnapshotEveryMs = 10'000;
constexpr int64_t kSnapshotBurst = 5;

enum class Stage : uint32_t { kReporting, kOver, kVmReporting, kVmUnheard };

// A child may find its parent's here, even one that shares its memory.
struct alignas(8) Thread {
  pid_t pid;
  pid_t tid;
};

Thread first;
Stage stage;

// Allows a burst, and then one at a time.
class RateLimit {
 public:
  bool allows() const { return paid_until_ - now_ms() <= (kSnapshotBurst - 1) * kSnapshotEveryMs; }
  void pay() {
    const int64_t now = now_ms();
    paid_until_ = (paid_until_ > now ? paid_until_ : now) + kSnapshotEveryMs;
  }

 private:
  int64_t paid_until_ = 0;
};
constinit RateLimit snapshots;
constinit RateLimit spared;

void note_later_fault(const handoff::Fault& fault, pid_t tid) {
  handoff::Region* shared = load(active_region);
  if (shared == nullptr || fault.signal == 0) return;
  const uint32_t index = count_one(shared->later_fault_count);
  if (index >= handoff::kLaterFaults) return;
  handoff::Fault unfinished = fault;
  unfinished.tid = tid;
  unfinished.signal = 0;
  shared->later_faults[index] = unfinished;
  store(shared->later_faults[index].signal, fault.signal);
}

// Returns the first thread of this process to have crashed, or 0.
pid_t first_tid() {
  const Thread thread = load(first);
  return thread.tid != 0 && thread.pid == current_pid() ? thread.tid : 0;
}

void wait_for_first() {
  wait_for_report();
  sleep_ms(kGraceMs);
}

}  // namespace

void report_crash(const Incident& incident) {
  const BlockSignals blocked;
  const Thread self{current_pid(), current_tid()};
  const Thread earlier = load(first);
  if (earlier.pid == self.pid || !compare_and_swap(first, earlier, self)) {
    if (first_tid() == self.tid) return;
    note_later_fault(incident.fault, self.tid);
    wait_for_first();
    return;
  }
  store(stage, Stage::kReporting);
  close_free_log(incident.fault);
  const LinkLock lock(is_service() ? settings.timeout_ms : 0);
  const bool heard = hand_off(incident) == 0;
  if (!heard) say("no handler answered for this crash");
  store(stage, !incident.vm_continues ? Stage::kOver
               : heard                ? Stage::kVmReporting
                                      : Stage::kVmUnheard);
}

bool crash_reported() { return first_tid() != 0; }

void wait_for_report() {
  // The first thread may wait once for a snapshot, and once for itself.
  const int64_t deadline = now_ms() + 2 * int64_t{settings.timeout_ms} + kGraceMs;
  while (crash_reported() && load(stage) == Stage::kReporting && now_ms() < deadline) sleep_ms(10);
}

bool finish_vm_crash() {
  const Stage now = load(stage);
  if ((now != Stage::kVmReporting && now != Stage::kVmUnheard) || !crash_reported()) return false;
  const BlockSignals blocked;
  const LinkLock lock(settings.timeout_ms);
  if (compare_and_swap(stage, Stage::kVmReporting, Stage::kVmUnheard)) say_farewell();
  return true;
}

void yield_to_crash() {
  const pid_t tid = first_tid();
  if (tid != 0 && tid != current_tid()) wait_for_first();
}

int report_snapshot(const char* reason, const handoff::Context& caller) {
  // A bad pointer must fault here, as a crash, and not while signals are blocked.
  if (reason != nullptr && strnlen(reason, sizeof handoff::Request::message) == 0) reason = nullptr;
  const BlockSignals blocked;
  if (!started) return ENOTCONN;
  if (!is_service()) become_service();
  const LinkLock lock(0);
  if (!lock || crash_reported()) return EBUSY;

  if (!snapshots.allows()) return EAGAIN;
  const int result =
      hand_off({.cause = handoff::Cause::kSnapshot, .context = &caller, .message = reason});
  if (result != ENOTCONN) snapshots.pay();
  return result;
}

bool report_and_go_on(const Incident& incident, uint32_t lock_wait_ms) {
  const KeepErrno keep_errno;
  const BlockSignals blocked;
  const LinkLock lock(lock_wait_ms);
  if (!lock || !is_service() || crash_reported()) return false;
  hand_off(incident);
  return true;
}

void report_sparingly(const Incident& incident) {
  if (spared.allows() && report_and_go_on(incident, 0)) spared.pay();
}

}  // namespace epitaph::client
