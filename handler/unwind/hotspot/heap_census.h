#pragma once

#include "handler/unwind/hotspot/heap_sample.h"

namespace epitaph::hotspot {

struct HeapCensus {
  HeapTally tally;
  HeapSample sample = HeapSample::kNotNeeded;
};

// Counts exactly where that is cheap, and samples the rest. The limits are amounts of work, so a
// busy machine gives the same answer unless the deadline cuts it short.
HeapCensus take_census(HeapWalker& walker, std::vector<HeapSpan> spans, Deadline deadline);

}  // namespace epitaph::hotspot
