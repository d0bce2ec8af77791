#include "handler/worker/memory_reaper.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "schema/base/deadline.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

constexpr uint64_t kWorthwhileBytes = 128 << 20;
constexpr auto kDyingTime = std::chrono::microseconds(700);
constexpr auto kPatience = std::chrono::milliseconds(50);

// The kernel refuses to free memory that it is dumping, but makes that check without a lock.
bool may_dump_core(pid_t pid) {
  rlimit limit = {};
  if (pid == 0 || prlimit(pid, RLIMIT_CORE, nullptr, &limit) != 0 || limit.rlim_cur != 0) {
    return true;
  }
  // The limit does not bind a program or a socket.
  const auto pattern = read_file("/proc/sys/kernel/core_pattern", 4096);
  return !pattern || pattern->starts_with('|') || pattern->starts_with('@');
}

bool has_second_core() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) > 1;
}

// It works only from the fatal signal until the last thread lets go of the memory. That is too
// short a time to sleep between tries, or to give this core to the dying process.
void reap(int pidfd) {
  const Deadline eager = Deadline::after(kDyingTime);
  const Deadline patient = Deadline::after(kPatience);
  while (syscall(SYS_process_mrelease, pidfd, 0) != 0 && errno == EINVAL && !patient.passed()) {
    if (eager.passed()) sched_yield();
  }
}

}  // namespace

std::jthread release_to_die(SharedRegion& region, const Subject& subject, uint64_t resident_bytes) {
  std::jthread reaper;
  if (resident_bytes >= kWorthwhileBytes && has_second_core() &&
      !may_dump_core(subject.identity.pid)) {
    try {
      reaper = std::jthread([&region, pidfd = subject.descriptor(handoff::kPidfd)] {
        region.release();
        reap(pidfd);
      });
      // This core is for the dying process.
      std::this_thread::sleep_for(kDyingTime);
      return reaper;
    } catch (const std::system_error&) {
      reaper = {};
    }
  }
  region.release();
  return reaper;
}

}  // namespace epitaph
