#include "handler/worker/giving_way.h"

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace epitaph {
namespace {

// Of two threads that are due, the one with the shorter time slice runs first.
constexpr uint64_t kLongSliceNs = 10'000'000;
constexpr uint64_t kDefaultSlice = 0;
constexpr timespec kDyingTime = {.tv_nsec = 2'000'000};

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

void set_time_slice(uint64_t nanoseconds) {
  Scheduling scheduling = {};
  if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 ||
      scheduling.policy != SCHED_OTHER) {
    return;
  }
  scheduling.slice_ns = nanoseconds;
  syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

}  // namespace

GivingWay::GivingWay(int pidfd) {
  set_time_slice(kLongSliceNs);  // which starts on waking up
  pollfd end = {pidfd, POLLIN};
  ppoll(&end, 1, &kDyingTime, nullptr);
}

GivingWay::~GivingWay() { set_time_slice(kDefaultSlice); }

}  // namespace epitaph
