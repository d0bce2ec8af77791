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

bool is_initialized(const StoppedJvm& vm, Address klass) {
  const VmTables& tables = vm.jvm.tables;
  return vm.peek.at<uint8_t>(klass + tables["InstanceKlass::_init_state"]) ==
         tables["InstanceKlass::fully_initialized"];
}

void add_direct_bytes(StoppedJvm& vm, Address klass, MemoryLayout& layout) {
  const std::string name = vm.methods.class_name(klass);
  for (const Counter& counter : kDirectCounters) {
    if (!name.ends_with(counter.class_ending)) continue;
    const Address atomic = vm.heap.static_reference(klass, counter.field);
    if (const auto bytes = vm.heap.long_integer(atomic, kAtomicValue); bytes >= 0) {
      layout.direct_bytes += *bytes;
      return;
    }
  }
  // Without the count, the buffers would be blamed on malloc.
  if (name == "java/nio/Bits" && is_initialized(vm, klass)) {
    layout.failure = "the count of direct buffers cannot be read, as while a collector moves it";
  }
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
  for (const auto& [tid, thread] : vm.threads.all())
    layout.stacks.push_back(vm.threads.stack(thread));
  // A crash wants only those, and gives no time for the rest.
  if (deadline.passed()) {
    layout.failure = "time ran out";
    return;
  }

  // HotSpot does not export where its metaspace is, but each class points into it.
  std::map<uint64_t, Address> granules;
  size_t count = 0;
  const bool is_whole = for_each_class(vm, deadline, [&](Address klass) {
    for (const Address part : {klass, vm.peek.pointer(klass + vm.layout.class_pool),
                               vm.peek.pointer(klass + vm.layout.class_methods)}) {
      granules.try_emplace(part.value() / MemoryLayout::kGranule, part);
    }
    add_direct_bytes(vm, klass, layout);
    // The handler may share a cgroup that is nearly full.
    if (++count % kClassesPerCache == 0) vm.peek.memory().forget();
  });
  if (!is_whole) layout.failure = "the JVM's classes could not all be read";
  for (const auto& [number, address] : granules) layout.metadata.push_back(address);
}

}  // namespace epitaph::hotspot
