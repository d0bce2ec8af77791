#include "server/cause/growth.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "schema/fields/memory_parts.h"
#include "schema/render/names.h"
#include "schema/text/text.h"

namespace epitaph::cause {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr int kClassesNamed = 2;

uint64_t less(uint64_t bytes, uint64_t taken) { return bytes - std::min(bytes, taken); }

// All but the part, and the pages of files, which the kernel can drop.
uint64_t held_beside(const MemoryPart& part, const v1::MemoryParts& parts) {
  return less(held_of(parts), part.of(parts));
}

// What the limit leaves for the part, with a margin.
uint64_t room_for(const MemoryPart& part, const v1::MemoryUse& memory) {
  return less(memory.cgroup_limit_bytes() / 20 * 17, held_beside(part, memory.parts()));
}

// The last sample before the part began to grow.
const v1::MemorySample* start_of_growth(const MemoryPart& part, const v1::MemoryUse& memory) {
  const auto bytes = [&](const v1::MemorySample& sample) { return part.of(sample.parts()); };
  const auto least = std::ranges::min_element(memory.history(), {}, bytes);
  if (least == memory.history().end()) return nullptr;
  const uint64_t noise = less(part.of(memory.parts()), bytes(*least)) / 50;
  const auto start =
      std::find_if(memory.history().rbegin(), memory.history().rend(),
                   [&](auto& sample) { return bytes(sample) <= bytes(*least) + noise; });
  return start == memory.history().rbegin() ? nullptr : &*start;
}

std::string growth_text(const MemoryPart& part, const v1::MemoryUse& memory) {
  const std::string end = byte_size(part.of(memory.parts()));
  const v1::MemorySample* start = start_of_growth(part, memory);
  std::string text = fmt::format("{} took {}.", part.words, end);
  if (start) {
    const v1::MemorySample& last = *memory.history().rbegin();
    text =
        fmt::format("{} grew from {} to {} in {}", part.words, byte_size(part.of(start->parts())),
                    end, duration_text(seconds_between(start->time_us(), last.time_us())));
    if (part.name == "thread_stacks") {
      text += fmt::format(", as {} threads became {}", start->threads(), last.threads());
    }
    text += '.';
  }
  if (part.name == "malloc") return "Memory from " + text;
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

void explain_heap(const MemoryPart& part, const v1::Report& report, Growth& growth) {
  const v1::MemoryUse& memory = report.memory();
  const uint64_t heap = report.jvm().max_heap_bytes();
  const uint64_t limit = memory.cgroup_limit_bytes();
  const uint64_t beside = held_beside(part, memory.parts());
  const bool by_size =
      !jvm_option(report, "-Xmx").empty() || !jvm_option(report, "-XX:MaxHeapSize=").empty();
  if (heap + beside > limit / 10 * 9 && limit != 0) {
    growth.evidence.push_back(growth.summary);
    growth.summary = fmt::format(
        "{} of {}{} cannot fit a limit of {}.", by_size ? "-Xmx" : "A Java heap", byte_size(heap),
        heap >= limit ? "" : fmt::format(", with {} outside the heap,", byte_size(beside)),
        byte_size(limit));
  }
  std::ranges::copy(class_evidence(memory), std::back_inserter(growth.evidence));

  const uint64_t room = room_for(part, memory);
  const std::string raise = "aise the limit to " + byte_size((heap + beside) / 17 * 20) + ".";
  if (room < 16 * kMiB) {
    growth.next_step = "R" + raise;
  } else if (!by_size && !jvm_option(report, "-XX:MaxRAMPercentage=").empty() && heap <= limit) {
    growth.next_step =
        fmt::format("Lower -XX:MaxRAMPercentage to {}, or r{}", room * 100 / limit, raise);
  } else {
    growth.next_step = fmt::format("Set -Xmx{}m, or r{}", room / kMiB, raise);
  }
  if (!memory.classes().empty())
    growth.next_step += " If the largest classes are a leak, no size will last.";
  if (!by_size && heap > limit) growth.next_step += " The JVM did not see the limit as it started.";
}

std::string direct_step(const MemoryPart& part, const v1::Report& report) {
  std::string step = "Look for direct buffers that are kept, or never released to their pool.";
  if (!jvm_option(report, "-XX:+DisableExplicitGC").empty()) {
    step += " -XX:+DisableExplicitGC keeps the JVM from freeing unused ones when it needs room.";
  }
  const uint64_t room = room_for(part, report.memory());
  if (report.jvm().max_direct_bytes() > room && room >= kMiB) {
    step += fmt::format(
        " The JVM allows {} of them{}; with -XX:MaxDirectMemorySize={}m it would throw an "
        "OutOfMemoryError before it is killed.",
        byte_size(report.jvm().max_direct_bytes()),
        jvm_option(report, "-XX:MaxDirectMemorySize=").empty() ? ", as much as its heap" : "",
        room / kMiB);
  }
  return step;
}

std::string metaspace_step(const MemoryPart& part, const v1::Report& report) {
  std::string step =
      "Look for class loaders that are kept, or classes that are generated without end: `jcmd PID "
      "VM.classloader_stats` counts them.";
  const uint64_t room = room_for(part, report.memory());
  const uint64_t cap = report.jvm().max_metaspace_bytes();
  if ((cap == 0 || cap > room) && room >= 32 * kMiB) {
    step += fmt::format(
        " With -XX:MaxMetaspaceSize={}m the JVM would throw an OutOfMemoryError before it is "
        "killed.",
        room / kMiB);
  }
  return step;
}

std::string next_step(const MemoryPart& part, const v1::Report& report) {
  if (part.name == "direct_buffers") return direct_step(part, report);
  if (part.name == "metaspace") return metaspace_step(part, report);
  if (part.name == "code_cache") return "Lower -XX:ReservedCodeCacheSize, or raise the limit.";
  if (part.name == "thread_stacks") {
    return "Look for what starts threads that never end, such as a pool without a bound.";
  }
  if (part.name != "malloc") {
    return "Look for what maps anonymous or shared memory itself: the heap of a runtime such as "
           "Python, Go or Node, a cache, "
           "or a native library.";
  }
  if (!report.has_jvm()) return "Find what is never freed with a heap profiler such as heaptrack.";
  return "Look for a Deflater, an Inflater or a zip stream that is never closed, or a native "
         "library's leak. The Java heap is not the cause, so a larger -Xmx makes it worse.";
}

}  // namespace

std::string jvm_option(const v1::Report& report, std::string_view start) {
  const auto& options = report.jvm().options();
  const auto found = std::find_if(options.rbegin(), options.rend(),
                                  [&](const std::string& one) { return one.starts_with(start); });
  return found == options.rend() ? "" : *found;
}

std::vector<std::string> class_evidence(const v1::MemoryUse& memory) {
  std::vector<std::string> evidence;
  for (const v1::HeapClass& each : memory.classes()) {
    if (evidence.size() == kClassesNamed || each.bytes() < memory.classes(0).bytes() / 10) break;
    evidence.push_back(fmt::format("{} takes {}{} of the heap, in {} instances.",
                                   shortened(each.name(), 200), each.estimated() ? "about " : "",
                                   byte_size(each.bytes()), each.instances()));
  }
  return evidence;
}

std::optional<std::string> thread_evidence(const v1::Report& report) {
  std::map<std::string, int> counts;
  for (const v1::Thread& thread : report.threads()) ++counts[with_numbers_masked(thread.name())];
  const auto most = std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
  if (most == counts.end() || most->first.empty() ||
      most->second <= std::max(report.threads_size() / 2, 1)) {
    return std::nullopt;
  }
  return fmt::format("{} of {} threads are named \"{}\".", most->second, report.threads_size(),
                     shortened(most->first, 200));
}

std::optional<Growth> growth_of(const v1::Report& report) {
  const MemoryPart* part = find_memory_part(report.memory().grew());
  if (!part) return std::nullopt;
  Growth growth{.summary = growth_text(*part, report.memory())};
  if (part->name == "java_heap") {
    explain_heap(*part, report, growth);
    return growth;
  }
  growth.next_step = next_step(*part, report);
  if (part->name != "thread_stacks") return growth;
  if (const auto threads = thread_evidence(report)) growth.evidence.push_back(*threads);
  growth.evidence.emplace_back(
      "Each thread also has memory in the kernel, which counts against the limit.");
  return growth;
}

}  // namespace epitaph::cause
