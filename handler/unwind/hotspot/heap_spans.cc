#include "handler/unwind/hotspot/heap_spans.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace epitaph::hotspot {
namespace {

constexpr uint64_t kMaxRegions = 1 << 17;
constexpr uint64_t kMaxHeapBytes = uint64_t{1} << 45;
constexpr uint64_t kMaxAlignment = 256;

// Calls `use` with the words at three offsets in each structure, or zeros where they cannot be
// read. Those of one structure are read together and afresh, since a running JVM changes them.
void read_members(Memory& memory, std::span<const Address> structures,
                  std::array<uint64_t, 3> offsets, auto use) {
  constexpr size_t kBatch = 256;
  constexpr uint64_t kMaxExtent = 512;
  const auto [first, last] = std::ranges::minmax(offsets);
  const uint64_t extent = std::min(last - first, kMaxExtent) + kWord;
  std::vector<std::byte> bytes(kBatch * extent);
  std::vector<Memory::Fetch> fetches;
  for (size_t done = 0; done < structures.size(); done += fetches.size()) {
    fetches.clear();
    for (size_t i = 0; i < std::min(kBatch, structures.size() - done); ++i) {
      fetches.push_back(
          {structures[done + i] + first, std::span(bytes).subspan(i * extent, extent)});
    }
    memory.fetch(fetches);
    for (const Memory::Fetch& one : fetches) {
      std::array<uint64_t, 3> words{};
      for (size_t i = 0; i < words.size(); ++i) {
        const uint64_t at = offsets[i] - first;
        if (at < extent && at + kWord <= one.done) std::memcpy(&words[i], &one.out[at], kWord);
      }
      use(words[0], words[1], words[2]);
    }
  }
}

// The structures that describe the spaces or regions of one heap.
struct Spaces {
  std::vector<Address> structures;
  HeapLayout::Space members;
};

std::vector<Address> regions(Peek peek, Address table, Address count) {
  std::vector<Address> found(std::min(peek.at<uint64_t>(count), kMaxRegions));
  Memory::Fetch all{peek.pointer(table), std::as_writable_bytes(std::span(found))};
  peek.memory().fetch({&all, 1});
  std::erase(found, Address());  // never committed
  return found;
}

std::vector<Address> generations(Peek peek, Address young, std::span<const uint64_t> young_spaces,
                                 Address old, uint64_t old_space) {
  std::vector<Address> found{peek.pointer(peek.pointer(old) + old_space)};
  for (const uint64_t space : young_spaces)
    found.push_back(peek.pointer(peek.pointer(young) + space));
  return found;
}

std::optional<Spaces> find_spaces(Peek peek, const HeapLayout& layout) {
  if (layout.g1) {
    return Spaces{regions(peek, layout.g1_regions, layout.g1_region_count), layout.g1_region};
  }
  if (layout.parallel) {
    return Spaces{generations(peek, layout.parallel_young, layout.parallel_young_spaces,
                              layout.parallel_old, layout.parallel_old_space),
                  layout.mutable_space};
  }
  if (layout.serial) {
    return Spaces{generations(peek, layout.serial_young, layout.serial_young_spaces,
                              layout.serial_old, layout.serial_old_space),
                  layout.contiguous};
  }
  if (layout.shenandoah && layout.shenandoah_region.top != kAbsent) {
    return Spaces{regions(peek, layout.shenandoah_regions, layout.shenandoah_region_count),
                  layout.shenandoah_region};
  }
  if (layout.epsilon) return Spaces{{peek.pointer(layout.epsilon_space)}, layout.contiguous};
  return std::nullopt;
}

HeapSpans used_parts(Memory& memory, const Spaces& spaces, AddressRange heap, uint64_t alignment) {
  const HeapLayout::Space& members = spaces.members;
  HeapSpans found;
  std::vector<HeapSpan>& spans = found.spans;
  const uint64_t state_at = members.state == kAbsent ? members.top : members.state;
  read_members(memory, spaces.structures, {members.bottom, members.top, state_at},
               [&](uint64_t bottom, uint64_t top, uint64_t state) {
                 const AddressRange used{Address(bottom), Address(top)};
                 const uint64_t state_bit = uint64_t{1} << state % 64;
                 if (used.start < heap.start || used.end < used.start || heap.end < used.end ||
                     (bottom | top) % alignment != 0) {
                   ++found.damaged;
                 } else if (state_bit & members.continues_humongous && !spans.empty() &&
                            spans.back().humongous && spans.back().end == used.start) {
                   spans.back().end = used.end;
                 } else if (used.size() > 0 && !(state_bit & members.garbage)) {
                   spans.push_back({used, (state_bit & members.starts_humongous) != 0});
                 }
               });

  // Drops the later regions of JDK 8's humongous objects, which lie within the first.
  std::ranges::sort(spans, {}, &HeapSpan::start);
  std::vector<HeapSpan> apart;
  for (const HeapSpan& span : spans) {
    if (apart.empty() || apart.back().end <= span.start) apart.push_back(span);
  }
  spans = std::move(apart);
  return found;
}

// Sorted.
std::vector<AddressRange> unused_buffers(const StoppedJvm& vm, const HeapLayout& layout) {
  std::vector<AddressRange> found;
  read_members(
      vm.peek.memory(), vm.threads.list(), {layout.tlab_top, layout.tlab_end, layout.tlab_end},
      [&](uint64_t top, uint64_t end, uint64_t) {
        if (top == 0 || top > end || top % layout.alignment != 0) return;
        found.push_back({Address(top), Address(layout.aligned(end + layout.tlab_reserve))});
      });
  std::ranges::sort(found, {}, &AddressRange::start);
  return found;
}

std::vector<HeapSpan> without(const std::vector<HeapSpan>& spans,
                              const std::vector<AddressRange>& holes) {
  std::vector<HeapSpan> rest;
  auto hole = holes.begin();
  for (HeapSpan span : spans) {
    for (; hole != holes.end() && hole->start < span.end; ++hole) {
      if (span.humongous || hole->start < span.start || hole->end < hole->start ||
          span.end < hole->end) {
        continue;
      }
      if (span.start < hole->start) rest.push_back({{span.start, hole->start}});
      span.start = hole->end;
    }
    if (span.size() > 0) rest.push_back(span);
  }
  return rest;
}

}  // namespace

uint64_t HeapSpans::bytes() const {
  uint64_t total = 0;
  for (const HeapSpan& span : spans) total += span.size();
  return total;
}

Result<HeapSpans> find_heap_spans(const StoppedJvm& vm, const HeapLayout& layout) {
  const auto spaces = find_spaces(vm.peek, layout);
  if (!spaces) {
    const std::string name = vm.jvm.facts().collector;
    return failure("the heap of {} cannot be walked from outside; a heap dump would have them",
                   name.empty() ? "this collector" : name);
  }
  const Address start = vm.peek.pointer(layout.reserved);
  const uint64_t size = vm.peek.at<uint64_t>(layout.reserved + kWord) * kWord;
  if (!start || start.value() >= kAbsent || size > kMaxHeapBytes || layout.alignment < kWord ||
      layout.alignment > kMaxAlignment || !std::has_single_bit(layout.alignment)) {
    return failure("the JVM's description of its heap cannot be read");
  }
  HeapSpans found = used_parts(vm.peek.memory(), *spaces, {start, start + size}, layout.alignment);
  found.spans = without(found.spans, unused_buffers(vm, layout));
  if (found.spans.empty()) return failure("no used part of the heap was found");
  return found;
}

}  // namespace epitaph::hotspot
