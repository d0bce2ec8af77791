#include "handler/capture/memory_use.h"

#include <algorithm>
#include <array>
#include <map>

#include "epitaph/v1/report.pb.h"
#include "schema/fields/missing.h"

namespace epitaph {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kArenaBytes = 64 << 20;  // of glibc, which aligns each to its size
constexpr uint64_t kLargestGuard = 64 << 10;
constexpr uint64_t kLargestStack = 256 << 20;

enum Use : uint8_t { kHeap, kMetaspace, kCode, kStacks, kMalloc, kUses };

struct Claim {
  AddressRange range;
  Use use;
};

bool is_private_memory(const Mapping& mapping) {
  return mapping.writable && !mapping.shared && !mapping.is_file();
}

// These take their memory in plain mappings, with no header to know them by.
bool has_other_malloc(const Modules& modules) {
  return std::ranges::any_of(modules.all(), [&](const Module* module) {
    return module->file_name().starts_with("ld-musl") ||
           std::ranges::any_of(std::array{"mallctl", "tc_malloc", "mi_malloc"}, [&](auto name) {
             return modules.find_export(*module, name).has_value();
           });
  });
}

// The kernel joins neighbouring mappings, so one that is mostly something else gives only granules.
void claim_metaspace(const Modules& modules, const MemoryLayout& layout,
                     std::vector<Claim>& claims) {
  constexpr uint64_t kGranule = MemoryLayout::kGranule;
  std::map<const Mapping*, std::vector<Address>> by_mapping;
  for (const Address address : layout.metadata) {
    const Mapping* mapping = modules.find_mapping(address);
    if (mapping && is_private_memory(*mapping)) by_mapping[mapping].push_back(address);
  }
  for (const auto& [mapping, addresses] : by_mapping) {
    if (mapping->range.size() <= (addresses.size() + addresses.size() / 4 + 2) * kGranule) {
      claims.push_back({mapping->range, kMetaspace});
      continue;
    }
    for (const Address address : addresses) {
      const Address start = address - address.value() % kGranule;
      claims.push_back(
          {{std::max(start, mapping->range.start), std::min(start + kGranule, mapping->range.end)},
           kMetaspace});
    }
  }
}

// Sorted, and without overlaps.
std::vector<Claim> claims_of(const Modules& modules, const MemoryLayout& layout) {
  std::vector<Claim> claims = {{layout.java_heap, kHeap}};
  for (const AddressRange& range : layout.code) claims.push_back({range, kCode});
  for (const AddressRange& range : layout.stacks) {
    if (range.size() <= kLargestStack) claims.push_back({range, kStacks});
  }
  claim_metaspace(modules, layout, claims);
  std::erase_if(claims, [](const Claim& claim) { return claim.range.end <= claim.range.start; });
  std::ranges::sort(claims, {}, [](const Claim& claim) { return claim.range.start; });
  for (size_t at = 1; at < claims.size(); ++at) {
    AddressRange& earlier = claims[at - 1].range;
    earlier.end = std::min(earlier.end, claims[at].range.start);
  }
  return claims;
}

class Census {
 public:
  // Only a dump has its unknown memory counted: a live process gives a total, and may have reserved
  // terabytes.
  Census(Target& target, bool is_dump) : target_(target), is_dump_(is_dump) {}

  void count_private(const Mapping& mapping, const Mapping* below, std::span<const Claim> claims) {
    Address at = mapping.range.start;
    auto claim = std::ranges::upper_bound(claims, at, {}, [](auto& one) { return one.range.end; });
    for (; claim != claims.end() && claim->range.start < mapping.range.end; ++claim) {
      if (at < claim->range.start) count_unclaimed({at, claim->range.start}, mapping, below);
      const Address end = std::min(claim->range.end, mapping.range.end);
      bytes[claim->use] += resident({std::max(at, claim->range.start), end});
      at = end;
    }
    if (at < mapping.range.end) count_unclaimed({at, mapping.range.end}, mapping, below);
  }

  // ZGC keeps its heap in a file, which up to JDK 23 it may map three times.
  void count_heap_file(const Mapping& mapping) {
    const uint64_t present = resident(mapping.range);
    heap_views += present;
    uint64_t& fullest = heap_file_[mapping.offset];
    fullest = std::max(fullest, present);
  }

  uint64_t heap_file_bytes() const {
    uint64_t sum = 0;
    for (const auto& [offset, present] : heap_file_) sum += present;
    return sum;
  }

  uint64_t resident(AddressRange range) { return target_.resident_bytes(range).value_or(0); }

  std::array<uint64_t, kUses> bytes{};
  uint64_t heap_views = 0;
  uint64_t unknown = 0;

 private:
  void count_unclaimed(AddressRange range, const Mapping& mapping, const Mapping* below) {
    const bool guarded = below && below->range.end == range.start && !below->readable &&
                         !below->is_file() && below->range.size() <= kLargestGuard;
    const Address arena(range.start.value() + (-range.start.value() % kArenaBytes));
    if (mapping.path == "[heap]" || starts_malloc(range.start)) {
      bytes[kMalloc] += resident(range);
    } else if (mapping.path == "[stack]" || (guarded && range.size() <= kLargestStack)) {
      bytes[kStacks] += resident(range);
    } else if (range.contains(arena) && starts_malloc(arena)) {
      bytes[kMalloc] += resident({arena, range.end});
    } else if (is_dump_) {
      unknown += resident(range);
    }
  }

  // By the headers of glibc. To read a page that is not there would bring it in.
  bool starts_malloc(Address start) {
    using Words = std::array<uint64_t, 3>;
    if (resident({start, start + kPage}) == 0) return false;
    const auto [first, second, third] = target_.memory().read<Words>(start).value_or(Words());
    const bool is_large_block = first == 0 && second > kPage && second % kPage == 2;
    const bool is_main_heap = first == 0 && second < kPage && second % 16 == 1 && second > 16;
    const bool is_arena = start.value() % kArenaBytes == 0 && first != 0 &&
                          first % kArenaBytes < kPage && third != 0 && third <= kArenaBytes;
    return is_large_block || is_main_heap || is_arena;
  }

  Target& target_;
  bool is_dump_;
  std::map<uint64_t, uint64_t> heap_file_;  // by offset
};

uint64_t take(uint64_t& from, uint64_t most) {
  const uint64_t taken = std::min(from, most);
  from -= taken;
  return taken;
}

}  // namespace

void add_memory_parts(Target& target, const Modules& modules, const MemoryLayout& layout,
                      const MemoryFacts& facts, v1::Report& report) {
  if (!target.resident_bytes({})) {
    return add_missing(report, "memory by part", "the process's page map cannot be read");
  }
  if (layout.failure) return add_missing(report, "memory by part", layout.failure);
  const std::vector<Claim> claims = claims_of(modules, layout);
  const bool is_dump = facts.resident_bytes == 0;
  Census census(target, is_dump);
  const Mapping* below = nullptr;
  for (const Mapping& mapping : target.mappings()) {
    if (is_private_memory(mapping)) {
      census.count_private(mapping, below, claims);
    } else if (mapping.shared && mapping.path.starts_with("/memfd:java_heap")) {
      census.count_heap_file(mapping);
    }
    below = &mapping;
  }

  auto& bytes = census.bytes;
  uint64_t rest = facts.anonymous_bytes;
  for (const uint64_t counted : bytes) take(rest, counted);
  take(rest, census.heap_views);
  rest += census.unknown;
  if (has_other_malloc(modules)) {
    const uint64_t shared = facts.shared_bytes - std::min(facts.shared_bytes, census.heap_views);
    bytes[kMalloc] += take(rest, rest - std::min(rest, shared));
  }
  // In a dump, buffers that are still zeros have not been counted at all.
  const bool are_absent = is_dump && layout.direct_bytes > bytes[kMalloc];
  uint64_t direct = are_absent ? layout.direct_bytes : take(bytes[kMalloc], layout.direct_bytes);
  direct += take(rest, layout.direct_bytes - direct);

  v1::MemoryParts& parts = *report.mutable_memory()->mutable_parts();
  parts.set_java_heap(bytes[kHeap] + census.heap_file_bytes());
  parts.set_metaspace(bytes[kMetaspace]);
  parts.set_code_cache(bytes[kCode]);
  parts.set_thread_stacks(bytes[kStacks]);
  parts.set_direct_buffers(direct);
  parts.set_malloc(bytes[kMalloc]);
  parts.set_mapped_files(facts.resident_bytes -
                         std::min(facts.resident_bytes, facts.anonymous_bytes));
  parts.set_other(rest);
}

}  // namespace epitaph
