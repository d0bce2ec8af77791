#include <algorithm>

#include "schema/fields/heap_error.h"
#include "server/cause/growth.h"
#include "server/cause/rules.h"

namespace epitaph::cause {
namespace {

bool says(const v1::Report& report, std::string_view words) {
  return report.message().find(words) != std::string::npos;
}

// Any thread can be the one to find a full space.
void add_bystander(const Death& death, LikelyCause& cause) {
  const v1::Thread* thread = crashed_thread(death.report);
  if (!thread || thread->name().empty()) return;
  cause.evidence.push_back(fmt::format(
      "The thread that failed, \"{}\", may be a bystander: it only asked last.", thread->name()));
}

bool is_heap_mostly_free(const v1::Report& report) {
  const uint64_t used = report.memory().heap_used_bytes();
  return used != 0 && used < report.jvm().max_heap_bytes() / 3;
}

LikelyCause full_heap(const v1::Report& report) {
  const v1::Jvm& jvm = report.jvm();
  const v1::MemoryUse& memory = report.memory();
  LikelyCause cause{
      "java_heap", "The Java heap had no room for an allocation.", {report.message()}};
  std::ranges::copy(class_evidence(memory), std::back_inserter(cause.evidence));
  if (jvm.max_heap_bytes() != 0) {
    cause.evidence.push_back(
        memory.heap_used_bytes() == 0
            ? fmt::format("The Java heap may grow to {}.", byte_size(jvm.max_heap_bytes()))
            : fmt::format("The heap held {} of at most {}.", byte_size(memory.heap_used_bytes()),
                          byte_size(jvm.max_heap_bytes())));
  }
  if (is_heap_mostly_free(report)) {
    cause.summary = "One allocation was too large for the Java heap, which was mostly free.";
    cause.next_step = "See what size the failed thread asked for.";
  } else if (!jvm.heap_dump().empty()) {
    cause.next_step = fmt::format(
        "Open the heap dump {} to see what keeps its objects, or raise -Xmx.", jvm.heap_dump());
  } else if (!jvm_option(report, "-XX:+HeapDumpOnOutOfMemoryError").empty()) {
    cause.next_step =
        "A heap dump was asked for: if there is none at -XX:HeapDumpPath, the JVM's output says "
        "why.";
  } else {
    cause.next_step =
        fmt::format("Run with -XX:+HeapDumpOnOutOfMemoryError to see what {}, or raise -Xmx.",
                    memory.classes().empty() ? "fills it" : "holds these objects");
  }
  return cause;
}

std::vector<std::string> use_of(const v1::Report& report, uint64_t used, uint64_t most) {
  std::vector<std::string> evidence = {report.message()};
  if (used != 0 && most != 0) {
    evidence.push_back(fmt::format("The limit is {}, of which {} was resident.", byte_size(most),
                                   byte_size(used)));
  }
  return evidence;
}

std::optional<LikelyCause> full_space(const v1::Report& report) {
  const v1::MemoryParts& parts = report.memory().parts();
  if (says(report, "Metaspace") || says(report, "class space")) {
    return LikelyCause{
        "metaspace", "Loaded classes filled Metaspace.",
        use_of(report, parts.metaspace(), report.jvm().max_metaspace_bytes()),
        fmt::format(
            "Look for leaked class loaders (`jcmd PID VM.classloader_stats`), or raise {}.",
            says(report, "Metaspace") ? "-XX:MaxMetaspaceSize" : "-XX:CompressedClassSpaceSize")};
  }
  if (says(report, "Direct buffer memory")) {
    const bool cannot_collect = !jvm_option(report, "-XX:+DisableExplicitGC").empty();
    return LikelyCause{
        "direct_buffers", "Direct buffers reached their limit.",
        use_of(report, parts.direct_buffers(), report.jvm().max_direct_bytes()),
        cannot_collect ? "Remove -XX:+DisableExplicitGC, which keeps the JVM from freeing unused "
                         "buffers, and look for buffers that are kept."
                       : "Look for buffers that are kept, or never released to their pool, or "
                         "raise -XX:MaxDirectMemorySize."};
  }
  if (is_heap_error(report)) return full_heap(report);
  return std::nullopt;
}

}  // namespace

Answer java_heap(const Death& death) {
  const v1::Report& report = death.report;
  if (report.kind() != v1::Report::JAVA_OOM) return {};
  if (says(report, "Requested array size")) {
    return LikelyCause{"array_size",
                       "The program asked for a longer array or string than Java has.",
                       {report.message(), fmt::format("It was asked for by {}.", death.culprit())},
                       "See where that length comes from. More memory will not help."};
  }
  Answer cause = full_space(report);
  if (cause && report.message().starts_with("java.lang.")) {
    cause->evidence.emplace_back(
        "This report is from the moment of the error. The JVM may have run on.");
  }
  if (cause && !is_heap_mostly_free(report)) add_bystander(death, *cause);
  return cause;
}

}  // namespace epitaph::cause
