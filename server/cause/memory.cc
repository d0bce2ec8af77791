#include <algorithm>

#include "schema/fields/memory_parts.h"
#include "schema/text/text.h"
#include "server/cause/growth.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

uint64_t most_used(const v1::MemoryUse& memory) {
  const uint64_t charged = std::max(memory.cgroup_peak_bytes(), memory.cgroup_usage_bytes());
  return charged != 0 ? charged : memory.resident_bytes();
}

bool near_limit(const v1::MemoryUse& memory) {
  return memory.cgroup_limit_bytes() != 0 &&
         most_used(memory) >= memory.cgroup_limit_bytes() / 10 * 9;
}

// What other processes and files in tmpfs held at the last reading, if that matters.
uint64_t held_by_others(const v1::MemoryUse& memory) {
  // Its pages of files may be charged elsewhere, so the others may hold more.
  const uint64_t own = memory.resident_bytes();
  // Below half of the limit the usage includes page cache. Threads cost the kernel much.
  if (own == 0 || memory.grew() == "thread_stacks" ||
      memory.cgroup_usage_bytes() <
          std::max(own + memory.cgroup_limit_bytes() / 6, memory.cgroup_limit_bytes() / 2)) {
    return 0;
  }
  return memory.cgroup_usage_bytes() - own;
}

std::vector<std::string> memory_evidence(const v1::Report& report) {
  const v1::MemoryUse& memory = report.memory();
  std::vector<std::string> evidence;
  std::string_view message = report.message();
  if (!message.empty()) evidence.emplace_back(take_line(message));
  if (memory.cgroup_limit_bytes() != 0 && most_used(memory) != 0) {
    evidence.push_back(fmt::format("The cgroup used up to {} of its limit of {}.",
                                   byte_size(most_used(memory)),
                                   byte_size(memory.cgroup_limit_bytes())));
  } else if (memory.cgroup_limit_bytes() != 0) {
    evidence.push_back(
        fmt::format("The cgroup's limit is {}.", byte_size(memory.cgroup_limit_bytes())));
  } else if (memory.host_total_bytes() != 0) {
    evidence.push_back(fmt::format("The host has {}.", byte_size(memory.host_total_bytes())));
  }
  if (const uint64_t heap = report.jvm().max_heap_bytes(); heap != 0) {
    evidence.push_back(fmt::format("The Java heap alone may grow to {}.", byte_size(heap)));
  }
  return evidence;
}

}  // namespace

Answer memory_limit(const Death& death) {
  const v1::Report& report = death.report;
  const v1::MemoryUse& memory = report.memory();
  const bool killed = report.kind() == v1::Report::OOM_KILLED;
  if (!killed && !(report.kind() == v1::Report::NATIVE_OOM && near_limit(memory))) return {};
  // Without a peak, the figures are from after the death, and low figures prove nothing.
  const bool limited =
      near_limit(memory) || (memory.cgroup_limit_bytes() != 0 && memory.cgroup_peak_bytes() == 0);
  auto evidence = memory_evidence(report);
  if (killed) evidence.emplace_back("The kernel's out-of-memory killer ended the process.");
  const auto growth = growth_of(report);
  if (!limited) {
    if (growth) evidence.push_back(growth->summary);
    return LikelyCause{
        "out_of_memory", "The host, or a cgroup above this process's, ran out of memory.", evidence,
        "See what else used the memory: the kernel's log (dmesg) lists each process."};
  }
  const uint64_t others = killed ? held_by_others(memory) : 0;
  if (others != 0) {
    evidence.insert(evidence.begin(),
                    fmt::format("At the last reading, other processes or files in tmpfs held at "
                                "least {} of the cgroup's {}.",
                                byte_size(others), byte_size(memory.cgroup_usage_bytes())));
  }
  if (!growth && others != 0) {
    return LikelyCause{"memory_limit", "Something else took the last of the cgroup's memory.",
                       evidence,
                       "Look at the cgroup's other processes, and at files in tmpfs or /dev/shm."};
  }
  if (!growth && killed && memory.has_parts() && memory.cgroup_usage_bytes() != 0 &&
      memory.cgroup_usage_bytes() < memory.cgroup_limit_bytes() / 10 * 9) {
    evidence.insert(evidence.begin(), fmt::format("At the last reading the cgroup held only {}.",
                                                  byte_size(memory.cgroup_usage_bytes())));
    return LikelyCause{
        "memory_limit", "The cgroup filled too quickly to see what took it.", evidence,
        "Look for one large allocation, or for a process that had just started in the cgroup."};
  }
  if (growth) {
    evidence.insert(evidence.begin(), growth->evidence.begin(), growth->evidence.end());
    return LikelyCause{"memory_limit", growth->summary, evidence, growth->next_step};
  }
  const char* step = "Raise the limit, or find what grows with a heap profiler such as heaptrack.";
  if (report.jvm().max_heap_bytes() > memory.cgroup_limit_bytes() / 10 * 8) {
    step =
        "Lower -Xmx or raise the limit: the heap leaves too little room for the JVM's native "
        "memory.";
  } else if (report.has_jvm()) {
    step =
        "Find what grows outside the Java heap: run with -XX:NativeMemoryTracking=summary and "
        "compare `jcmd PID VM.native_memory` over time. Growth that it misses is a JNI library's.";
  }
  return LikelyCause{"memory_limit", "The process reached its cgroup's memory limit.", evidence,
                     step};
}

Answer full_cgroup(const Death& death) {
  const v1::Report& report = death.report;
  const bool was_killed =
      report.kind() == v1::Report::KILLED || report.kind() == v1::Report::VANISHED;
  if (!was_killed || !is_at_limit(report.memory())) return {};
  LikelyCause cause{
      "memory_limit",
      "The process was ended while its cgroup was full, which can stall it until a probe fails.",
      memory_evidence(report), "Raise the limit, or find what fills it."};
  if (const auto growth = growth_of(report)) {
    cause.evidence.insert(cause.evidence.begin(), growth->summary);
    cause.next_step = growth->next_step;
  }
  return cause;
}

Answer native_memory(const Death& death) {
  const v1::Report& report = death.report;
  const bool for_thread = report.message().find("thread") != std::string::npos;
  const bool is_native_error = report.kind() == v1::Report::JAVA_OOM &&
                               (for_thread || report.message().ends_with(": native memory"));
  if (report.kind() != v1::Report::NATIVE_OOM && !is_native_error) return {};
  auto evidence = memory_evidence(report);
  if (for_thread) {
    if (const auto threads = thread_evidence(report)) evidence.push_back(*threads);
    return LikelyCause{
        "native_memory", "The system refused the JVM another thread.", evidence,
        "Check the limits on processes (ulimit -u, the cgroup's pids.max) and on memory."};
  }
  const char* step =
      "Lower -Xmx or add memory, and check ulimit -v, vm.max_map_count and vm.overcommit_memory.";
  if (const v1::Thread* thread = crashed_thread(report); thread && !thread->compiling().empty()) {
    evidence.push_back(fmt::format("The JIT was compiling {}.", thread->compiling()));
  }
  return LikelyCause{"native_memory", "The system refused the JVM more native memory.", evidence,
                     step};
}

}  // namespace epitaph::cause
