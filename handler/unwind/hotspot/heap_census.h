#pragma once

#include "handler/unwind/hotspot/heap_tally.h"
#include "schema/base/deadline.h"

namespace epitaph::hotspot {

struct HeapCensus {
  HeapTally tally;
  bool sampled = false;
};

// Counts exactly where that is cheap, and samples the rest. The limits are amounts of work, so a
// busy machine gives the same answer unless the deadline cuts it short. Nothing when that left too
// little to go by.
std::optional<HeapCensus> take_census(HeapWalker& walker, std::vector<HeapSpan> spans,
                                      Deadline deadline);

}  // namespace epitaph::hotspot
