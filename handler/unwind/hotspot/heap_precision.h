#pragma once

#include "handler/unwind/hotspot/heap_tally.h"

namespace epitaph::hotspot {

// Judges a sample that is taken in rounds of one size, by how much the rounds disagree.
class HeapPrecision {
 public:
  // Adds to the current round.
  void add(uint32_t what, uint64_t bytes) { round_[what].bytes += static_cast<double>(bytes); }
  void end_round();

  // Whether the largest classes are known well enough. `exact` is what was counted apart from the
  // sample, and `scale` how many bytes each that was sampled stands for.
  bool is_enough(HeapTally& exact, double scale) const;

 private:
  struct Sums {
    double bytes = 0;
    double squares = 0;
  };

  HeapTally round_;
  std::vector<Sums> sums_;
  int rounds_ = 0;
};

}  // namespace epitaph::hotspot
