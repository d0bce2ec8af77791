#include <algorithm>

#include "schema/text/text.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

uint64_t most_used(const v1::MemoryUse& memory) {
  return std::max(
      {memory.cgroup_peak_bytes(), memory.cgroup_usage_bytes(), memory.resident_bytes()});
}

bool near_limit(const v1::MemoryUse& memory) {
  return memory.cgroup_limit_bytes() != 0 &&
         most_used(memory) >= memory.cgroup_limit_bytes() / 10 * 9;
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
  if (!limited) {
    return LikelyCause{
        "out_of_memory", "The host, or a cgroup above this process's, ran out of memory.", evidence,
        "See what else used the memory: the kernel's log (dmesg) lists each process."};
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

Answer native_memory(const Death& death) {
  const v1::Report& report = death.report;
  if (report.kind() != v1::Report::NATIVE_OOM) return {};
  auto evidence = memory_evidence(report);
  if (report.message().find("thread") != std::string::npos) {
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

Answer java_heap(const Death& death) {
  const v1::Report& report = death.report;
  if (report.kind() != v1::Report::JAVA_OOM) return {};
  const std::string& message = report.message();
  if (message.find("Metaspace") != std::string::npos ||
      message.find("class space") != std::string::npos) {
    return LikelyCause{"metaspace",
                       "Loaded classes filled Metaspace.",
                       {message},
                       "Look for leaked class loaders (`jcmd PID VM.classloader_stats`), or raise "
                       "-XX:MaxMetaspaceSize."};
  }
  if (message.find("heap space") == std::string::npos &&
      message.find("GC overhead") == std::string::npos)
    return {};
  return LikelyCause{
      "java_heap", "The Java heap had no room for an allocation.", memory_evidence(report),
      "Run with -XX:+HeapDumpOnOutOfMemoryError to see what fills it, or raise -Xmx."};
}

}  // namespace epitaph::cause
