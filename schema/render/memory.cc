#include "schema/render/memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "schema/fields/memory_parts.h"
#include "schema/render/names.h"

namespace epitaph {
namespace {

using Style = Page::Style;
using History = google::protobuf::RepeatedPtrField<v1::MemorySample>;

constexpr int kSparklineWidth = 32;

void put_parts(JsonWriter& json, const v1::MemoryParts& parts) {
  json.key("parts").object([&] {
    for (const MemoryPart& part : kMemoryParts) json.field(part.name, part.of(parts));
  });
}

// Each column is an equal stretch of time, and a full one is `top`.
std::string sparkline(const History& history, uint64_t top, auto value_of) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const int64_t start = history.begin()->time_us();
  const double span = seconds_between(start, history.rbegin()->time_us());
  std::string line;
  for (int column = 0, at = 0; column < kSparklineWidth; ++column) {
    while (at + 1 < history.size() && seconds_between(start, history[at + 1].time_us()) <=
                                          span * column / (kSparklineWidth - 1)) {
      ++at;
    }
    const double height = static_cast<double>(value_of(history[at])) / static_cast<double>(top + 1);
    line +=
        kBars.at(static_cast<size_t>(std::clamp(height * kBars.size(), 0.0, kBars.size() - 1.0)));
  }
  return line;
}

void print_parts(Page& page, const v1::Report& report) {
  const v1::MemoryUse& memory = report.memory();
  const History& history = memory.history();
  const bool has_past = history.size() > 1;
  uint64_t largest = 0;
  uint32_t most_threads = 0;
  for (const v1::MemorySample& sample : history) {
    for (const MemoryPart& part : kMemoryParts)
      largest = std::max(largest, part.of(sample.parts()));
    most_threads = std::max(most_threads, sample.threads());
  }
  const auto row = [&](std::string_view name, uint64_t now, uint64_t top, auto value_of,
                       auto text_of, bool grew) {
    std::string line = fmt::format("  {:<15}{:>11}", name, text_of(now));
    if (has_past) {
      line += fmt::format("  {}  from {}{}", sparkline(history, top, value_of),
                          text_of(value_of(history[0])), grew ? ", grew most" : "");
    }
    page.line(page.styled(grew ? Style::kWarning : Style::kPlain, line));
  };

  std::string heading = "Resident memory";
  if (has_past) {
    const int64_t end = history.rbegin()->time_us();
    heading += ", over " + duration_text(seconds_between(history[0].time_us(), end));
    const double age = seconds_between(end, report.time_us());
    if (age >= 1) heading += fmt::format(", until {} before the death", duration_text(age));
  }
  page.heading(heading);
  for (const MemoryPart& part : kMemoryParts) {
    const auto value_of = [&](const v1::MemorySample& sample) { return part.of(sample.parts()); };
    if (part.of(memory.parts()) == 0) continue;
    row(part.words, part.of(memory.parts()), largest, value_of, byte_size,
        part.name == memory.grew());
  }
  const uint64_t total = total_of(memory.parts());
  row(
      "total", total, std::max(total, memory.cgroup_limit_bytes()),
      [](const v1::MemorySample& sample) { return total_of(sample.parts()); }, byte_size, false);
  if (history.empty()) return;
  row(
      "threads", history.rbegin()->threads(), most_threads,
      [](const v1::MemorySample& sample) { return sample.threads(); },
      [](uint64_t count) { return std::to_string(count); }, false);
}

void print_classes(Page& page, const v1::MemoryUse& memory) {
  page.heading(fmt::format(
      "Largest classes in the Java heap{}{}",
      memory.heap_used_bytes() ? fmt::format(", of {}", byte_size(memory.heap_used_bytes())) : "",
      memory.classes(0).estimated() ? " (estimated from a sample)" : ""));
  page.line(page.styled(Style::kFaint, fmt::format("  {:>11}{:>13}  Class", "Size", "Instances")));
  for (const v1::HeapClass& each : memory.classes()) {
    page.line(page.plain(
        fmt::format("  {:>11}{:>13}  {}", byte_size(each.bytes()), each.instances(), each.name())));
  }
}

}  // namespace

void put_memory(JsonWriter& json, const v1::MemoryUse& memory) {
  json.field("resident_bytes", memory.resident_bytes());
  json.field("cgroup_usage_bytes", memory.cgroup_usage_bytes());
  json.field("cgroup_peak_bytes", memory.cgroup_peak_bytes());
  json.field("cgroup_limit_bytes", memory.cgroup_limit_bytes());
  json.field("cgroup_oom_kills", memory.cgroup_oom_kills());
  json.field("host_total_bytes", memory.host_total_bytes());
  json.field("heap_used_bytes", memory.heap_used_bytes());
  json.field("grew", memory.grew());
  if (memory.has_parts()) put_parts(json, memory.parts());
  if (!memory.history().empty()) {
    json.objects("history", memory.history(), [&](const v1::MemorySample& sample) {
      json.time("time", sample.time_us());
      put_parts(json, sample.parts());
      json.field("threads", sample.threads());
    });
  }
  if (!memory.classes().empty()) {
    json.objects("classes", memory.classes(), [&](const v1::HeapClass& each) {
      json.key("name").text(each.name());
      json.key("instances").number(each.instances());
      json.key("bytes").number(each.bytes());
      json.flag("estimated", each.estimated());
    });
  }
}

void print_memory(Page& page, const v1::Report& report) {
  if (report.memory().has_parts()) print_parts(page, report);
  if (!report.memory().classes().empty()) print_classes(page, report.memory());
}

}  // namespace epitaph
