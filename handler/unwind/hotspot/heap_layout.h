#pragma once

#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// Where one JVM keeps what a walk of its heap needs. Every difference between JDKs is in this
// table. A member is kAbsent when the JDK lacks it.
struct HeapLayout {
  explicit HeapLayout(const Jvm& jvm) : tables_(jvm.tables), peek_(jvm.peek), vm_(jvm.layout) {}

 private:
  template <typename T>
  T value(std::string_view names) const {
    return peek_.at<T>(Address(tables_[names]));
  }
  bool flag(std::string_view name) const { return value<uint8_t>(name) != 0; }

  const VmTables& tables_;
  Peek peek_;
  const Layout& vm_;

 public:
  // The collector
  bool g1 = flag("-XX:UseG1GC");
  bool parallel = flag("-XX:UseParallelGC");
  // On a small machine JDK 8 sets no flag for it.
  bool serial =
      flag("-XX:UseSerialGC") || (vm_.major == 8 && !g1 && !parallel &&
                                  !flag("-XX:UseConcMarkSweepGC") && !flag("-XX:UseShenandoahGC"));
  bool shenandoah = flag("-XX:UseShenandoahGC");
  bool epsilon = flag("-XX:UseEpsilonGC");
  Address heap{value<uint64_t>("Universe::_collectedHeap")};
  Address reserved = heap + tables_["CollectedHeap::_reserved"];  // a start, and a count of words
  Address collections = heap + tables_["CollectedHeap::_total_collections"];
  Address collecting =
      heap + tables_["CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active"];

  // The members of a space or a region.
  struct Space {
    uint64_t bottom;
    uint64_t top;
    uint64_t state = kAbsent;
    // Sets of states, as bits.
    uint64_t starts_humongous = 0;
    uint64_t continues_humongous = 0;
    uint64_t garbage = 0;
  };

  // Serial and Epsilon
  Space contiguous{tables_["ContiguousSpace::_bottom|Space::_bottom"],
                   tables_["ContiguousSpace::_top"]};
  Address serial_young =
      heap + tables_["SerialHeap::_young_gen|GenCollectedHeap::_young_gen|GenCollectedHeap::_gens"];
  Address serial_old = vm_.major == 8
                           ? serial_young + kWord
                           : heap + tables_["SerialHeap::_old_gen|GenCollectedHeap::_old_gen"];
  uint64_t serial_young_spaces[3] = {tables_["DefNewGeneration::_eden_space"],
                                     tables_["DefNewGeneration::_from_space"],
                                     tables_["DefNewGeneration::_to_space"]};
  uint64_t serial_old_space =
      tables_["TenuredGeneration::_the_space|OneContigSpaceCardGeneration::_the_space"];
  Address epsilon_space = heap + tables_["EpsilonHeap::_space"];

  // Parallel
  Space mutable_space{tables_["MutableSpace::_bottom|ImmutableSpace::_bottom"],
                      tables_["MutableSpace::_top"]};
  Address parallel_young{tables_["ParallelScavengeHeap::_young_gen"]};
  Address parallel_old{tables_["ParallelScavengeHeap::_old_gen"]};
  uint64_t parallel_young_spaces[3] = {tables_["PSYoungGen::_eden_space"],
                                       tables_["PSYoungGen::_from_space"],
                                       tables_["PSYoungGen::_to_space"]};
  uint64_t parallel_old_space = tables_["PSOldGen::_object_space"];

  // G1. JDK 8 exports no states, but there the first region of a humongous object has its top at
  // the object's end.
  Address g1_table = heap + tables_["G1CollectedHeap::_hrm"] +
                     tables_["G1HeapRegionManager::_regions|HeapRegionManager::_regions"];
  Address g1_regions = g1_table + tables_["G1HeapRegionTable::_base"];
  Address g1_region_count = g1_table + tables_["G1HeapRegionTable::_length"];
  Space g1_region{
      tables_["G1HeapRegion::_bottom|HeapRegion::_bottom|Space::_bottom"],
      tables_["G1HeapRegion::_top|HeapRegion::_top|G1ContiguousSpace::_top|"
              "G1OffsetTableContigSpace::_top"],
      tables_["G1HeapRegion::_type|HeapRegion::_type"],
      bit("G1HeapRegionType::StartsHumongousTag|HeapRegionType::StartsHumongousTag"),
      bit("G1HeapRegionType::ContinuesHumongousTag|HeapRegionType::ContinuesHumongousTag")};

  // Shenandoah
  Address shenandoah_regions = heap + tables_["ShenandoahHeap::_regions"];
  Address shenandoah_region_count = heap + tables_["ShenandoahHeap::_num_regions"];
  Space shenandoah_region{tables_["ShenandoahHeapRegion::_bottom"],
                          tables_["ShenandoahHeapRegion::_top"],
                          tables_["ShenandoahHeapRegion::_state"],
                          bit("ShenandoahHeapRegion::_humongous_start") |
                              bit("ShenandoahHeapRegion::_pinned_humongous_start"),
                          bit("ShenandoahHeapRegion::_humongous_cont"),
                          bit("ShenandoahHeapRegion::_trash")};

  // A thread's allocation buffer, which goes on for a few words after its `end`.
  uint64_t tlab_top = tables_["Thread::_tlab"] + tables_["ThreadLocalAllocBuffer::_top"];
  uint64_t tlab_end = tables_["Thread::_tlab"] + tables_["ThreadLocalAllocBuffer::_end"];
  uint64_t tlab_reserve =
      kWord * std::max<uint64_t>(
                  value<uint32_t>("ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch|"
                                  "Abstract_VM_Version::_reserve_for_allocation_prefetch"),
                  vm_.major >= 25 ? value<uint64_t>("CollectedHeap::_lab_alignment_reserve") : 2);

  // Objects
  uint64_t alignment = value<uint32_t>("-XX:ObjectAlignmentInBytes");
  bool compact_headers = flag("-XX:UseCompactObjectHeaders");
  bool narrow_references = flag("-XX:UseCompressedOops");
  bool narrow_classes = vm_.classes_always_compressed || flag("-XX:UseCompressedClassPointers");
  Address class_base = peek_.pointer(vm_.class_base);
  unsigned class_shift = peek_.at<uint32_t>(vm_.class_shift) % 32;
  unsigned mark_class_shift = vm_.mark_class_shift % 64;
  uint64_t array_length = compact_headers ? 8 : narrow_classes ? 12 : 16;
  uint64_t mirror_words = value<uint32_t>("java_lang_Class::_oop_size_offset");
  // What tells a header from data. Under the first mask a plain one is 1: it leaves out the age,
  // the bias and the hash. Under the second, one that a collector has marked is 3. A compact header
  // has so few fixed bits that only those without a hash will do.
  uint64_t below_class = (uint64_t{1} << mark_class_shift) - 1;
  uint64_t plain_mask = compact_headers ? below_class & ~0x78 : ~uint64_t{0} << 42 | 0x83;
  uint64_t marked_mask = (compact_headers ? below_class >> 36 << 36 : ~uint64_t{0} << 48) | 3;

  // Classes
  uint64_t class_first_super = tables_["Klass::_primary_supers[0]"];
  uint64_t class_super_slot = tables_["Klass::_super_check_offset"];
  uint64_t class_super_cache = tables_["Klass::_secondary_super_cache"];

  uint64_t aligned(uint64_t bytes) const { return (bytes + alignment - 1) & -alignment; }

 private:
  uint64_t bit(std::string_view names) const {
    return tables_[names] < 64 ? uint64_t{1} << tables_[names] : 0;
  }
};

}  // namespace epitaph::hotspot
