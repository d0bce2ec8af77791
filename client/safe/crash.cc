#include "client/safe/crash.h"

#include <errno.h>

#include "client/safe/link.h"
#include "client/safe/process.h"
#include "client/safe/region.h"

namespace epitaph::client {
namespace {

// What the first thread gets, after its release, to end the process its own way.
constexpr int kGraceMs = 1000;
constexpr int64_t kSnapshotEveryMs = 10'000;
constexpr int64_t kSnapshotBurst = 5;

enum class Stage : uint32_t { kReporting, kOver, kVmReporting, kVmUnheard };

pid_t first_tid;
Stage stage;
int64_t snapshots_paid_until;

void note_later_fault(const handoff::Fault& fault, pid_t tid) {
  handoff::Region* shared = region();
  if (shared == nullptr || fault.signal == 0) return;
  const uint32_t index = count_one(shared->later_fault_count);
  if (index >= handoff::kLaterFaults) return;
  handoff::Fault unfinished = fault;
  unfinished.tid = tid;
  unfinished.signal = 0;
  shared->later_faults[index] = unfinished;
  store(shared->later_faults[index].signal, fault.signal);
}

void wait_for_first() {
  // The first thread may wait once for a snapshot, and once for itself.
  const int64_t deadline = now_ms() + 2 * int64_t{settings.timeout_ms} + kGraceMs;
  while (load(stage) == Stage::kReporting && now_ms() < deadline) sleep_ms(50);
  sleep_ms(kGraceMs);
}

}  // namespace

void report_crash(const Incident& incident) {
  const BlockSignals blocked;
  if (!settle_process()) return;
  const pid_t tid = current_tid();
  if (!replace(first_tid, 0, tid)) {
    if (load(first_tid) == tid) return;
    note_later_fault(incident.fault, tid);
    wait_for_first();
    return;
  }
  const LinkLock lock(settings.timeout_ms);
  const bool heard = hand_off(incident) == 0;
  if (!heard) say_crash_is_lost();
  store(stage, !incident.vm_continues ? Stage::kOver
               : heard                ? Stage::kVmReporting
                                      : Stage::kVmUnheard);
}

bool crash_reported() { return load(first_tid) != 0; }

bool finish_vm_crash() {
  const Stage now = load(stage);
  if ((now != Stage::kVmReporting && now != Stage::kVmUnheard) || !own_process()) return false;
  const BlockSignals blocked;
  const LinkLock lock(settings.timeout_ms);
  if (replace(stage, Stage::kVmReporting, Stage::kVmUnheard)) say_farewell();
  return true;
}

void yield_to_crash() {
  const pid_t first = load(first_tid);
  if (first != 0 && first != current_tid() && own_process()) wait_for_first();
}

void forget_crash() {
  first_tid = 0;
  stage = Stage::kReporting;
}

int report_snapshot(const char* reason, const handoff::Context& caller) {
  // A bad pointer must fault here, as a crash, and not while signals are blocked.
  if (reason != nullptr && strnlen(reason, sizeof handoff::Request::message) == 0) reason = nullptr;
  const BlockSignals blocked;
  if (!settle_process()) return ENOTCONN;
  const LinkLock lock(0);
  if (!lock || crash_reported()) return EBUSY;

  const int64_t now = now_ms();
  if (snapshots_paid_until - now > (kSnapshotBurst - 1) * kSnapshotEveryMs) return EAGAIN;
  const int result =
      hand_off({.cause = handoff::Cause::kSnapshot, .context = &caller, .message = reason});
  if (result != ENOTCONN) {
    snapshots_paid_until =
        (snapshots_paid_until > now ? snapshots_paid_until : now) + kSnapshotEveryMs;
  }
  return result;
}

}  // namespace epitaph::client
