#include "client/safe/free_log.h"

#include <time.h>

#include "client/safe/libc.h"
#include "client/safe/service.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

using handoff::FreeLog;
using handoff::MemoryEvent;

constexpr int kAttempts = 4;
// A JVM's null checks are faults below this.
constexpr uintptr_t kLowestMapped = 4096;

void* libcs_clock;

MemoryEvent* set_of(Span range) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const uint64_t hash = ((range.start + 3 * range.end) >> 12) * kGoldenRatio;
  return free_log.events + (hash >> 32) * FreeLog::kSets / (uint64_t{1} << 32) * FreeLog::kWays;
}

bool has_range(const MemoryEvent& event, Span range) {
  return event.start == range.start && event.end == range.end;
}

}  // namespace

MemoryEvent* begin_event(handoff::MemoryCall call, Span range) {
  MemoryEvent* const set = set_of(range);
  for (int attempt = 0; attempt < kAttempts && load(free_log.crash.order) == 0; ++attempt) {
    MemoryEvent* chosen = nullptr;
    uint64_t its_order = MemoryEvent::kBusy;
    bool repeats = false;
    for (MemoryEvent* event = set; event < set + FreeLog::kWays && !repeats; ++event) {
      const uint64_t order = load(event->order);
      repeats = order != MemoryEvent::kBusy && has_range(*event, range) &&
                gives_back(event->call) == gives_back(call);
      if (!repeats && order >= its_order) continue;
      chosen = event;
      its_order = order;
    }
    if (chosen == nullptr) break;
    if (!repeats) raise_horizon(its_order);
    if (!compare_and_swap(chosen->order, its_order, MemoryEvent::kBusy)) continue;
    *chosen = {.order = MemoryEvent::kBusy,
               .replaced = repeats ? its_order : 0,
               .start = range.start,
               .end = range.end,
               .detail = repeats ? chosen->detail : uint16_t{},
               .call = call};
    return chosen;
  }
  if (load(free_log.crash.order) == 0) raise_horizon(next_order());
  return nullptr;
}

uint64_t next_order() { return count_one(free_log.last_order) + 1; }

const MemoryEvent* last_event(Span range) {
  const MemoryEvent* const set = set_of(range);
  const MemoryEvent* last = nullptr;
  for (const MemoryEvent* event = set; event < set + FreeLog::kWays; ++event) {
    if (has_range(*event, range) && (last == nullptr || event->order > last->order)) last = event;
  }
  return last;
}

void raise_horizon(uint64_t order) {
  for (uint64_t seen = 0; (seen = load(free_log.horizon)) < order;) {
    if (compare_and_swap(free_log.horizon, seen, order)) return;
  }
}

bool may_ask_kernel() { return !sandboxed || vm_present(); }

// What stands in front of libc's clock, such as libfaketime, may allocate. The coarse clock needs
// no system call on any machine.
int64_t log_time_ns() {
  if (load(libcs_clock) == nullptr) store(libcs_clock, find_in_libc("clock_gettime"));
  timespec now{};
  if (const auto clock = reinterpret_cast<decltype(&clock_gettime)>(libcs_clock)) {
    clock(may_ask_kernel() ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE, &now);
  }
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void note_fault_in_free_log(const handoff::Fault& fault) {
  if (fault.signal != SIGSEGV || fault.code != SEGV_MAPERR || fault.address < kLowestMapped) return;
  if (const uint64_t order = load(free_log.last_order)) {
    this_thread.last_unmapped_fault = {fault.address, order, log_time_ns()};
  }
}

// A vfork child has its parent's log.
void close_free_log(const handoff::Fault& fault) {
  const handoff::FaultMoment& moment = this_thread.last_unmapped_fault;
  if (moment.address != fault.address || moment.order == 0 || is_bare_child()) return;
  // Go has recovered from an earlier fault, since when nothing has been noted.
  if (free_log.crash.order != 0 && free_log.crash.time_ns != moment.time_ns) {
    raise_horizon(moment.order);
  }
  free_log.crash = moment;
}

}  // namespace epitaph::client
