#include "handler/worker/memory_reaper.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "schema/base/deadline.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

constexpr uint64_t kWorthwhileBytes = 128 << 20;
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

}  // namespace

std::jthread help_free_memory(const Subject& subject, uint64_t resident_bytes) {
  if (resident_bytes < kWorthwhileBytes || may_dump_core(subject.identity.pid)) return {};
  try {
    return std::jthread([pidfd = subject.descriptor(handoff::kPidfd)] {
      // It works only from the fatal signal until the last thread lets go of the memory, which is
      // too short a time to sleep between tries.
      const Deadline deadline = Deadline::after(kPatience);
      while (syscall(SYS_process_mrelease, pidfd, 0) != 0 && errno == EINVAL &&
             !deadline.passed()) {
        sched_yield();
      }
    });
  } catch (const std::system_error&) {
    return {};
  }
}

}  // namespace epitaph
