#pragma once

#include "handler/unwind/hotspot/heap_tally.h"
#include "schema/base/deadline.h"

namespace epitaph::hotspot {

enum class HeapSample {
  kNotNeeded,
  kGood,
  kRough,     // the deadline cut it short
  kTooSmall,  // so short that it was not used
};

// Adds an estimate of what the spans hold, from small cells that are spread evenly over them. Each
// byte is as likely to be looked at as any other. The work is bounded whatever their size.
HeapSample sample_heap(HeapWalker& walker, std::span<const HeapSpan> spans, Deadline deadline,
                       HeapTally& tally);

}  // namespace epitaph::hotspot
