#include "handler/unwind/hotspot/heap_precision.h"

#include <algorithm>
#include <utility>

namespace epitaph::hotspot {
namespace {

constexpr int kMinRounds = 6;
constexpr size_t kLargest = 5;
// The standard error to reach, as a share of a class.
constexpr double kError = 0.02;
// No bounded sample would reach it for a class below this share of the heap.
constexpr double kNegligible = 0.005;

}  // namespace

void HeapPrecision::end_round() {
  sums_.resize(round_.size());
  for (uint32_t what = 0; what < round_.size(); ++what) {
    const double bytes = std::exchange(round_[what].bytes, 0);
    sums_[what].bytes += bytes;
    sums_[what].squares += bytes * bytes;
  }
  ++rounds_;
}

bool HeapPrecision::is_enough(HeapTally& exact, double scale) const {
  if (rounds_ < kMinRounds) return false;
  std::vector<std::pair<double, double>> classes;  // the bytes of each, and their variance
  double heap = 0;
  for (uint32_t what = HeapPiece::kFirstClass; what < std::max<size_t>(sums_.size(), exact.size());
       ++what) {
    const Sums sums = what < sums_.size() ? sums_[what] : Sums{};
    const double of_a_round = (sums.squares - sums.bytes * sums.bytes / rounds_) / (rounds_ - 1);
    // No cell is taken twice, so a sample of everything has no error.
    classes.emplace_back(exact[what].bytes + sums.bytes * scale,
                         of_a_round * rounds_ * scale * (scale - 1));
    heap += classes.back().first;
  }
  const auto rest = classes.begin() + std::min(classes.size(), kLargest);
  std::ranges::partial_sort(classes, rest, std::greater());
  return std::all_of(classes.begin(), rest, [&](const auto& each) {
    const auto [bytes, variance] = each;
    return bytes < heap * kNegligible || variance <= bytes * kError * bytes * kError;
  });
}

}  // namespace epitaph::hotspot
