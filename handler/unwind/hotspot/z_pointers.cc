#include "handler/unwind/hotspot/z_pointers.h"

#include <algorithm>
#include <bit>

namespace epitaph::hotspot {
namespace {

constexpr unsigned kGranuleShift = 21;
constexpr uint64_t kMaxProbes = 4096;
constexpr uint64_t kMaxHeapStructure = uint64_t{64} * 1024;

// Of the four "remapped" bits of a generational reference, exactly one is set. Its index has a bit
// for the young collection that the reference has seen, and one for the old.
constexpr unsigned kRemappedShift = 12;
constexpr unsigned kYoungPhase = 1;
constexpr unsigned kOldPhase = 2;
constexpr uint64_t kRememberedBits = 0x30;

unsigned phases(uint64_t reference) { return std::countr_zero(reference >> kRemappedShift | 0x10); }

// Thomas Wang's 32-bit mix, by which ZGC places forwarding entries.
uint32_t slot_hash(uint32_t key) {
  key = ~key + (key << 15);
  key ^= key >> 12;
  key += key << 2;
  key ^= key >> 4;
  key *= 2057;
  return key ^ key >> 16;
}

}  // namespace

ZPointers::ZPointers(Peek peek, const VmTables& tables) : peek_(peek) {
  // JDK 21 to 23 have both designs, and give the older one the letter X.
  const bool both = tables["XCollectedHeap::_heap"] != kAbsent;
  const std::string z = both && !peek.at<uint8_t>(Address(tables["-XX:ZGenerational"])) ? "X" : "Z";
  const auto global = [&](const std::string& name) {
    const Address globals = peek.pointer(Address(tables[z + "GlobalsForVMStructs::_instance_p"]));
    return peek.at<uint64_t>(
        peek.pointer(globals + tables[z + "GlobalsForVMStructs::_" + z + name]));
  };
  generational_ = tables[z + "GlobalsForVMStructs::_ZPointerLoadGoodMask"] != kAbsent;
  offset_mask_ = global("AddressOffsetMask");
  good_mask_ = global(generational_ ? "PointerLoadGoodMask" : "AddressGoodMask");
  bad_mask_ = global(generational_ ? "PointerLoadBadMask" : "AddressBadMask");
  forwarding_start_ = tables[z + "Forwarding::_virtual"] + tables[z + "VirtualMemory::_start"];
  forwarding_shift_ = tables[z + "Forwarding::_object_alignment_shift"];
  forwarding_length_ =
      tables[z + "Forwarding::_entries"] + tables[z + "AttachedArrayForForwarding::_length"];
  forwarding_size_ = tables["sizeof " + z + "Forwarding"];

  const Address heap = peek.pointer(Address(tables["Universe::_collectedHeap"])) +
                       tables[z + "CollectedHeap::_heap"];
  if (generational_) {
    find_generations(tables, heap);
  } else {
    old_table_ = peek.pointer(heap + tables[z + "Heap::_forwarding_table"] +
                              tables[z + "GranuleMapForForwarding::_map"]);
  }
}

// The generations are not exported. Both lie inside the heap's structure, the old one first, and
// each points at the heap's page allocator and page table just before its forwarding table.
void ZPointers::find_generations(const VmTables& tables, Address heap) {
  const Address allocator = heap + tables["ZHeap::_page_allocator"];
  const Address pages = heap + tables["ZHeap::_page_table"];
  const uint64_t size = std::min(tables["sizeof ZHeap"], kMaxHeapStructure);
  for (Address at = heap; at < heap + size && !young_table_; at += kWord) {
    if (peek_.pointer(at) != allocator || peek_.pointer(at + kWord) != pages) continue;
    (old_table_ ? young_table_ : old_table_) =
        peek_.pointer(at + 2 * kWord + tables["ZGranuleMapForForwarding::_map"]);
  }
}

Address ZPointers::resolve(uint64_t reference) const {
  if (generational_) return resolve_generational(reference);
  if (!(reference & bad_mask_) || offset_mask_ == 0) return Address(reference);
  const uint64_t offset = reference & offset_mask_;
  return Address(forward(old_table_, offset).value_or(offset) | good_mask_);
}

Address ZPointers::resolve_generational(uint64_t reference) const {
  // The address starts just above the remapped bit.
  const uint64_t address = reference >> (kRemappedShift + phases(reference) + 1);
  if (address == 0 || !(reference & bad_mask_)) return Address(address);

  const unsigned missed = phases(reference) ^ phases(good_mask_);
  const bool may_be_young =
      missed == kYoungPhase ||
      (missed != kOldPhase && (reference & kRememberedBits) != kRememberedBits);
  const uint64_t offset = address & offset_mask_;
  std::optional<uint64_t> moved = may_be_young ? forward(young_table_, offset) : std::nullopt;
  if (!moved && (missed & kOldPhase)) moved = forward(old_table_, offset);
  return Address((address & ~offset_mask_) | moved.value_or(offset));
}

std::optional<uint64_t> ZPointers::forward(Address table, uint64_t offset) const {
  const Address forwarding = peek_.pointer(table + (offset >> kGranuleShift) * kWord);
  if (!forwarding) return std::nullopt;
  const uint64_t index = (offset - peek_.at<uint64_t>(forwarding + forwarding_start_)) >>
                         peek_.at<uint64_t>(forwarding + forwarding_shift_) % 64;
  const uint64_t mask = peek_.at<uint64_t>(forwarding + forwarding_length_) - 1;
  // An entry is a "used" bit, 45 bits of new offset and 18 bits of old index.
  for (uint64_t probe = 0; probe < kMaxProbes; ++probe) {
    const uint64_t slot = (slot_hash(static_cast<uint32_t>(index)) + probe) & mask;
    const auto entry = peek_.at<uint64_t>(forwarding + forwarding_size_ + slot * kWord);
    if (!(entry & 1)) break;
    if (entry >> 46 == index) return entry << 18 >> 19;
  }
  return std::nullopt;
}

}  // namespace epitaph::hotspot
