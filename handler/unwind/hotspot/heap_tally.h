#pragma once

#include <vector>

#include "handler/unwind/hotspot/heap_walker.h"

namespace epitaph::hotspot {

// Objects and their bytes, for each HeapPiece::what. A sample makes them fractions.
class HeapTally {
 public:
  struct Count {
    double instances = 0;
    double bytes = 0;
  };

  Count& operator[](uint32_t what) {
    if (what >= counts_.size()) [[unlikely]] {
      counts_.resize(what + 1);
    }
    return counts_[what];
  }
  uint32_t size() const { return counts_.size(); }

  // Counts the share of a piece that these bytes are.
  void add(const HeapPiece& piece, double bytes) {
    Count& count = (*this)[piece.what];
    count.instances += bytes / static_cast<double>(piece.size);
    count.bytes += bytes;
  }

  Count& add(const HeapPiece& piece) {
    Count& count = (*this)[piece.what];
    count.instances += 1;
    count.bytes += static_cast<double>(piece.size);
    return count;
  }

 private:
  std::vector<Count> counts_;
};

}  // namespace epitaph::hotspot
