#include "handler/watch/history.h"

#include <algorithm>
#include <limits>

#include "handler/watch/stuck_thread.h"
#include "schema/fields/memory_parts.h"

namespace epitaph {
namespace {

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kLastMinutes = 600 * kSecond;
constexpr int64_t kLastMoments = 60 * kSecond;
constexpr int64_t kStartUp = 5 * kSecond;

// Every heap fills as a JVM warms up, so only the last quarter of the memory is judged. Returns how
// long that growth took.
int64_t name_growth(int64_t birth_us, v1::MemoryUse& memory) {
  const auto& history = memory.history();
  const uint64_t last = held_of(memory.parts());
  const auto before = std::find_if(history.rbegin(), history.rend(), [&](const auto& sample) {
    return held_of(sample.parts()) <= last / 4 * 3;
  });
  const bool is_found = before != history.rend();
  const v1::MemorySample& start = is_found ? *before : history[0];
  const bool from_birth = !is_found && start.time_us() - birth_us < kStartUp;

  uint64_t most = last / 20;
  for (const MemoryPart& part : kMemoryParts) {
    const uint64_t then = from_birth ? 0 : part.of(start.parts());
    if (part.name == "mapped_files" || part.of(memory.parts()) <= then + most) continue;
    most = part.of(memory.parts()) - then;
    memory.set_grew(std::string(part.name));
  }
  return memory.grew().empty() ? 0 : history.rbegin()->time_us() - start.time_us();
}

}  // namespace

void add_sample(int64_t time_us, const v1::MemoryParts& parts, uint32_t threads,
                v1::MemoryUse& memory) {
  auto& history = *memory.mutable_history();
  v1::MemorySample& sample = *history.Add();
  sample.set_time_us(time_us);
  sample.set_threads(threads);
  *memory.mutable_parts() = *sample.mutable_parts() = parts;
  if (history.size() <= kMostSamples) return;
  int spare = 1;
  double least = std::numeric_limits<double>::max();
  for (int at = 1; at + 1 < history.size(); ++at) {
    const auto gap = static_cast<double>(history[at + 1].time_us() - history[at - 1].time_us());
    const auto age = static_cast<double>(time_us - history[at].time_us() + kSecond);
    if (gap / age < least) std::tie(least, spare) = std::pair(gap / age, at);
  }
  history.DeleteSubrange(spare, 1);
}

void summarize_history(int64_t birth_us, bool may_be_blamed, v1::MemoryUse& memory) {
  auto& history = *memory.mutable_history();
  if (history.empty()) return;
  const int64_t growth_time = may_be_blamed ? name_growth(birth_us, memory) : 0;
  const int64_t from = history.rbegin()->time_us() - std::max(kLastMinutes, 4 * growth_time);
  const auto first = std::ranges::find_if(
      history, [&](const v1::MemorySample& sample) { return sample.time_us() >= from; });
  history.erase(history.begin(), first);
}

void add_recollection(const v1::Report& recollection, v1::Report& report) {
  const bool was_killed = report.kind() == v1::Report::OOM_KILLED;
  const bool was_shutting_down = report.kind() == v1::Report::KILLED &&
                                 report.stop_time_us() != 0 &&
                                 recollection.stacks_time_us() >= report.stop_time_us();
  if (report.jvm().version().empty() && recollection.has_jvm()) {
    report.mutable_jvm()->MergeFrom(recollection.jvm());
  }
  v1::MemoryUse& memory = *report.mutable_memory();
  const v1::MemoryUse own = memory;
  const v1::MemoryUse& seen = recollection.memory();
  *memory.mutable_history() = seen.history();
  if (own.has_parts()) {
    add_sample(report.time_us(), own.parts(), report.threads_size(), memory);
  } else if (seen.has_parts()) {
    *memory.mutable_parts() = seen.parts();
  }
  if (own.resident_bytes() == 0) {
    // What its cgroup holds after its death says nothing.
    memory.set_resident_bytes(seen.resident_bytes());
    memory.set_cgroup_usage_bytes(seen.cgroup_usage_bytes());
    if (seen.cgroup_limit_bytes() != 0) memory.set_cgroup_limit_bytes(seen.cgroup_limit_bytes());
  }
  if (report.threads().empty() && recollection.stacks_time_us() != 0 &&
      (was_killed || was_shutting_down ||
       report.time_us() - recollection.stacks_time_us() < kLastMoments)) {
    v1::Report stacks = recollection;
    stacks.clear_jvm();
    stacks.clear_memory();
    report.MergeFrom(stacks);
    *memory.mutable_classes() = seen.classes();
    memory.set_heap_used_bytes(seen.heap_used_bytes());
    if (was_shutting_down) mark_stuck_shutdown(report);
  }
  if (was_killed || report.kind() == v1::Report::NATIVE_OOM ||
      (report.kind() != v1::Report::JAVA_OOM && !report.has_hang() && is_at_limit(memory)))
    memory.set_grew(seen.grew());
}

}  // namespace epitaph
