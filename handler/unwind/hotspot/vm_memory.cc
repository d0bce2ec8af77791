#include "handler/unwind/hotspot/vm_memory.h"

#include <map>

#include "handler/unwind/hotspot/classes.h"

namespace epitaph::hotspot {
namespace {

constexpr Field kAtomicValue{"java/util/concurrent/atomic/AtomicLong", "value"};
constexpr size_t kClassesPerCache = 256;

// The static counters of direct memory. Netty bypasses the JDK's, and is often moved to another
// package.
struct Counter {
  std::string_view class_ending;
  std::string_view field;
};
constexpr Counter kDirectCounters[] = {
    {"java/nio/Bits", "RESERVED_MEMORY"},
    {"java/nio/Bits", "reservedMemory"},
    {"netty/util/internal/PlatformDependent", "DIRECT_MEMORY_COUNTER"},
    {"netty4/util/internal/PlatformDependent", "DIRECT_MEMORY_COUNTER"},
};

uint64_t direct_bytes_counted_by(StoppedJvm& vm, Address klass) {
  const std::string name = vm.methods.class_name(klass);
  int64_t bytes = 0;
  for (const Counter& counter : kDirectCounters) {
    if (!name.ends_with(counter.class_ending)) continue;
    const Address atomic = vm.heap.static_reference(klass, counter.field);
    bytes = std::max(bytes, vm.heap.long_integer(atomic, kAtomicValue).value_or(0));
  }
  return bytes;
}

AddressRange reserved_heap(const StoppedJvm& vm) {
  const VmTables& tables = vm.jvm.tables;
  const Address region = vm.peek.pointer(Address(tables["Universe::_collectedHeap"])) +
                         tables["CollectedHeap::_reserved"];
  const Address start = vm.peek.pointer(region + tables["MemRegion::_start"]);
  return {start, start + vm.peek.at<uint64_t>(region + tables["MemRegion::_word_size"]) * kWord};
}

}  // namespace

void locate_memory(StoppedJvm& vm, Deadline deadline, MemoryLayout& layout) {
  layout.java_heap = reserved_heap(vm);
  layout.code = vm.code.ranges();
  Address known;
  for (const auto& [tid, thread] : vm.threads.all()) {
    layout.stacks.push_back(vm.threads.stack(thread));
    if (!known) known = vm.heap.class_of(vm.threads.object(thread));
  }

  // HotSpot does not export where its metaspace is, but each class points into it.
  std::map<uint64_t, Address> granules;
  size_t count = 0;
  layout.complete = for_each_class(vm, known, deadline, [&](Address klass) {
    for (const Address part : {klass, vm.peek.pointer(klass + vm.layout.class_pool),
                               vm.peek.pointer(klass + vm.layout.class_methods)}) {
      granules.try_emplace(part.value() / MemoryLayout::kGranule, part);
    }
    layout.direct_bytes += direct_bytes_counted_by(vm, klass);
    // The handler may share a cgroup that is nearly full.
    if (++count % kClassesPerCache == 0) vm.peek.memory().forget();
  });
  for (const auto& [number, address] : granules) layout.metadata.push_back(address);
}

}  // namespace epitaph::hotspot
