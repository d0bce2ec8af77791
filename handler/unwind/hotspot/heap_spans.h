#pragma once

#include <vector>

#include "handler/unwind/hotspot/heap_layout.h"
#include "schema/base/result.h"

namespace epitaph::hotspot {

// A part of the heap in which one object follows another, from its start to its end.
struct HeapSpan : AddressRange {
  bool humongous = false;  // it has one object, and the rest is padding
};

struct HeapSpans {
  std::vector<HeapSpan> spans;  // sorted, apart from each other, and none empty
  size_t damaged = 0;           // spaces and regions whose bounds make no sense

  uint64_t bytes() const;
};

// The used parts of the collector's spaces or regions, less the room that is left in the threads'
// allocation buffers. Fails for a collector whose heap cannot be walked.
Result<HeapSpans> find_heap_spans(const StoppedJvm& vm, const HeapLayout& layout);

}  // namespace epitaph::hotspot
