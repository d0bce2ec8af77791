#include "handler/worker/giving_way.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace epitaph {
namespace {

// Of two threads that are due, the one with the shorter time slice runs first.
constexpr uint64_t kLongSliceNs = 10'000'000;
constexpr uint64_t kDefaultSlice = 0;

// The kernel's sched_attr, whose header clashes with libc's.
struct Scheduling {
  uint32_t size;
  uint32_t policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t slice_ns;
  uint64_t deadline_ns;
  uint64_t period_ns;
};

}  // namespace

void set_giving_way(bool on) {
  Scheduling scheduling = {};
  if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 ||
      scheduling.policy != SCHED_OTHER) {
    return;
  }
  scheduling.slice_ns = on ? kLongSliceNs : kDefaultSlice;
  // The present slice would run to its end. A new one starts on waking up.
  if (syscall(SYS_sched_setattr, 0, &scheduling, 0) == 0 && on) usleep(1);
}

}  // namespace epitaph
