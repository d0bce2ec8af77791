#include "handler/unwind/hotspot/heap_classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "epitaph/v1/report.pb.h"
#include "handler/unwind/hotspot/heap_census.h"
#include "schema/fields/missing.h"
#include "schema/text/text.h"

namespace epitaph::hotspot {
namespace {

constexpr std::string_view kClasses = "heap classes";
constexpr std::string_view kPart = "part of the heap";
constexpr std::string_view kCertainty = "certainty of heap classes";
constexpr size_t kMaxClasses = 20;
constexpr size_t kMaxNamesRead = 256;
constexpr size_t kMaxName = 512;
// Shares of the heap that are not objects. A JVM always has a few that are half written.
constexpr double kNotableGap = 0.002;
constexpr double kFatalGap = 0.5;

constexpr std::pair<std::string_view, std::string_view> kPrimitives[] = {
    {"Z", "boolean"}, {"B", "byte"}, {"C", "char"},  {"S", "short"},
    {"I", "int"},     {"J", "long"}, {"F", "float"}, {"D", "double"},
};

// "[[Ljava/lang/String;" is "java.lang.String[][]". Empty when it is no name, as may be left of a
// class that was unloaded.
std::string source_name(std::string_view name) {
  const size_t dimensions = std::min(name.find_first_not_of('['), name.size());
  name.remove_prefix(dimensions);
  if (dimensions > 0 && name.starts_with('L') && name.ends_with(';')) {
    name = name.substr(1, name.size() - 2);
  } else if (dimensions > 0) {
    const auto* primitive =
        std::ranges::find(kPrimitives, name, [](const auto& pair) { return pair.first; });
    name = primitive == std::end(kPrimitives) ? "" : primitive->second;
  }
  if (name.empty() || !is_text(name)) return {};
  std::string text(name);
  std::ranges::replace(text, '/', '.');
  for (size_t i = 0; i < dimensions; ++i) text += "[]";
  return shortened(valid_utf8(text), kMaxName);
}

// What collectors put in the place of dead objects, from JDK 19.
bool is_filler(std::string_view name) { return name.starts_with("jdk.internal.vm.Filler"); }

struct Collections {
  uint32_t count = 0;
  uint8_t under_way = 0;
};

Collections read_collections(Memory& memory, const HeapLayout& layout) {
  Collections now;
  Memory::Fetch fetches[] = {
      {layout.collections, std::as_writable_bytes(std::span(&now.count, 1))},
      {layout.collecting, std::as_writable_bytes(std::span(&now.under_way, 1))}};
  memory.fetch(fetches);
  return now;
}

// Moves what turns out to be no class to the tally's unknown and unused bytes.
std::vector<v1::HeapClass> largest_classes(const StoppedJvm& vm, const HeapWalker& walker,
                                           HeapTally& tally) {
  std::vector<uint32_t> order;
  for (uint32_t what = HeapPiece::kFirstClass; what < tally.size(); ++what) {
    if (tally[what].bytes > 0) order.push_back(what);
  }
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t what) { return tally[what].bytes; });
  order.resize(std::min(order.size(), kMaxNamesRead));

  std::vector<v1::HeapClass> classes;
  for (const uint32_t what : order) {
    const HeapTally::Count count = tally[what];
    const std::string name = source_name(vm.methods.class_name(walker.klass(what)));
    if (name.empty() || is_filler(name)) {
      tally[name.empty() ? HeapPiece::kUnknown : HeapPiece::kUnused].bytes += count.bytes;
      continue;
    }
    v1::HeapClass& added = classes.emplace_back();
    added.set_name(name);
    added.set_instances(std::max<int64_t>(std::llround(count.instances), 1));
    added.set_bytes(std::llround(count.bytes));
    if (classes.size() == kMaxClasses) break;
  }
  return classes;
}

}  // namespace

void add_heap_classes(StoppedJvm& vm, Deadline deadline, v1::Report& report) {
  const HeapLayout layout(vm.jvm);
  const Collections before = read_collections(vm.peek.memory(), layout);
  const auto heap = find_heap_spans(vm, layout);
  if (!heap) return add_missing(report, kClasses, heap.error().message);
  const uint64_t used = heap->bytes();
  v1::MemoryUse& memory = *report.mutable_memory();
  memory.set_heap_used_bytes(used);

  HeapWalker walker(vm, layout);
  // The rest of the time is for the names.
  HeapCensus census = take_census(walker, heap->spans, Deadline::after(deadline.left() / 16 * 15));
  if (census.sample == HeapSample::kTooSmall) {
    return add_missing(report, kClasses, "there was no time to read the heap");
  }
  const bool moving =
      before.under_way || read_collections(vm.peek.memory(), layout).count != before.count;
  std::vector<v1::HeapClass> classes = largest_classes(vm, walker, census.tally);

  const double gap = census.tally[HeapPiece::kUnknown].bytes / static_cast<double>(used);
  const std::string gap_text =
      fmt::format("{:.1f}% of the heap could not be read as objects{}", std::min(gap, 1.0) * 100,
                  moving ? ", during a collection" : "");
  if (gap > kFatalGap) return add_missing(report, kClasses, gap_text);
  if (gap > kNotableGap) add_missing(report, kPart, gap_text);
  if (heap->damaged > 0) {
    add_missing(report, kPart,
                fmt::format("the bounds of {} of its regions make no sense", heap->damaged));
  }
  if (census.sample == HeapSample::kRough) {
    add_missing(report, kCertainty, "there was time for only a small sample");
  }
  if (moving) {
    add_missing(report, kCertainty,
                "a collection was moving objects, so some may be counted twice or not at all");
  }

  memory.set_heap_used_bytes(
      used - std::min<uint64_t>(used, std::llround(census.tally[HeapPiece::kUnused].bytes)));
  memory.clear_classes();
  for (v1::HeapClass& each : classes) {
    each.set_estimated(census.sample != HeapSample::kNotNeeded || moving);
    *memory.add_classes() = std::move(each);
  }
}

}  // namespace epitaph::hotspot
