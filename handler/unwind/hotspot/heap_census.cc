#include "handler/unwind/hotspot/heap_census.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr uint64_t kMiB = 1 << 20;
// So much is walked in full, whatever it holds.
constexpr uint64_t kSmallHeap = 96 * kMiB;
// For the parts of a larger heap that are worth walking.
constexpr uint64_t kBudget = 192 * kMiB;
// Every span is given the work of reading one part in so many, to show what it is like.
constexpr uint64_t kTrialShare = 512;
// A walk is cheap when it passes over this many bytes for each that it pays for.
constexpr uint64_t kCheapStride = 8;
// A class with fewer objects so far is rare.
constexpr double kRare = 256;
constexpr uint64_t kFirstStep = 2048;

// Walks the start of a span for as long as that is cheap, as it is through large arrays, or as it
// meets rare classes, which sit together where a sample would miss them. Takes it off the span.
void walk_while_worthwhile(HeapWalker& walker, HeapSpan& span, uint64_t limit, Deadline deadline,
                           HeapTally& tally) {
  uint64_t credit = walker.cost() + span.size() / kTrialShare;
  Address at = span.start;
  for (uint64_t step = kFirstStep; at < span.end && walker.cost() < limit && !deadline.passed();
       step = std::min(step * 2, HeapReader::kBufferSize)) {
    const uint64_t cost = walker.cost();
    const Address from = at;
    bool rare = false;
    at = walker.walk(span, from, span.end, HeapReader::kFetchCost + step,
                     [&](const HeapPiece& piece) {
                       const bool few = tally.add(piece).instances < kRare;
                       rare |= few && piece.what >= HeapPiece::kFirstClass;
                     });
    credit += (at - from) / kCheapStride + (rare ? 2 * (walker.cost() - cost) : 0);
    if (walker.cost() > credit) break;
  }
  span.start = at;
}

void walk_all(HeapWalker& walker, HeapSpan& span, uint64_t limit, Deadline deadline,
              HeapTally& tally) {
  Address at = span.start;
  while (at < span.end && walker.cost() < limit && !deadline.passed()) {
    at = walker.walk(span, at, span.end, kMiB, [&](const HeapPiece& piece) { tally.add(piece); });
  }
  span.start = at;
}

// Drops the spans that are done. Returns the size of the others.
uint64_t keep_rest(std::vector<HeapSpan>& spans) {
  std::erase_if(spans, [](const HeapSpan& span) { return span.size() == 0; });
  uint64_t bytes = 0;
  for (const HeapSpan& span : spans) bytes += span.size();
  return bytes;
}

}  // namespace

HeapCensus take_census(HeapWalker& walker, std::vector<HeapSpan> spans, Deadline deadline) {
  HeapCensus census;
  // Whatever a walk leaves is sampled, so it may stop anywhere, but must leave time for that.
  const Deadline halfway = Deadline::after(deadline.left() / 2);
  const uint64_t limit = walker.cost() + kBudget;
  for (HeapSpan& span : spans) {
    if (span.humongous) walk_all(walker, span, limit, halfway, census.tally);
  }
  if (keep_rest(spans) > kSmallHeap) {
    for (HeapSpan& span : spans) walk_while_worthwhile(walker, span, limit, halfway, census.tally);
  }
  if (keep_rest(spans) <= kSmallHeap) {
    const uint64_t last_limit = walker.cost() + kBudget;
    for (HeapSpan& span : spans) walk_all(walker, span, last_limit, halfway, census.tally);
  }
  keep_rest(spans);
  census.sample = sample_heap(walker, spans, deadline, census.tally);
  return census;
}

}  // namespace epitaph::hotspot
