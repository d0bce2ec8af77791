#include "handler/unwind/hotspot/heap_sample.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "handler/unwind/hotspot/heap_precision.h"

namespace epitaph::hotspot {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kSmallestCell = 4 * kKiB;
constexpr uint64_t kLargestCell = 256 * kKiB;
constexpr uint64_t kPilotCells = 64;
// Work, as HeapReader counts it.
constexpr uint64_t kBudget = 160 * kKiB * kKiB;
constexpr uint64_t kRoughBudget = 32 * kKiB * kKiB;
constexpr uint64_t kRoundBudget = 10 * kKiB * kKiB;
// Counts of cells.
constexpr uint64_t kLongestRound = 2048;
constexpr uint64_t kMinCells = 256;
constexpr uint64_t kMaxCells = 32 * kLongestRound;
// An object from this size on is remembered, since later cells may lie in it too.
constexpr uint64_t kLarge = 32 * kKiB;

// For finding the object that a cell starts in.
constexpr uint64_t kFirstLookBack = 256;
constexpr uint64_t kLongestLookBack = 16 * kKiB;
constexpr uint64_t kProbe = kKiB;
constexpr int kProbesInATurn = 4;
constexpr uint64_t kSearchBudget = 8 * kKiB * kKiB;
constexpr uint64_t kMaxUnknown = 128 * kKiB;

class Sampler {
 public:
  Sampler(HeapWalker& walker, Deadline deadline) : walker_(walker), deadline_(deadline) {}

  void count(const HeapSpan& span, AddressRange cell) {
    const auto visit = [&](const HeapPiece& piece) {
      if (piece.end() <= cell.start) return;
      const uint64_t inside = std::min(piece.end(), cell.end) - std::max(piece.start, cell.start);
      walking_cost_ += piece.size <= HeapReader::kFetchCost
                           ? inside
                           : inside * HeapReader::kFetchCost / piece.size;
      precision_.add(piece.what, inside);
      if (piece.size >= kLarge && piece.what != HeapPiece::kUnknown) {
        large_.try_emplace(piece.end(), Large{piece}).first->second.seen += inside;
      } else if (inside == piece.size) {
        small_.add(piece);
      } else {
        small_.add(piece, static_cast<double>(inside));
      }
    };
    Address at;
    if (const auto known = large_.upper_bound(cell.start);
        known != large_.end() && known->second.piece.start <= cell.start) {
      visit(known->second.piece);
      at = known->first;
    } else if (const auto start = object_before(span, cell)) {
      at = *start;
    } else {
      // It lies in damage, which may end within the cell.
      at = cell.start;
    }
    at = walker_.walk(span, at, cell.end, kSearchBudget, visit);
    starts_.insert(at);
  }

  // What a walk through all the cells would cost, were it known where their objects start.
  uint64_t walking_cost() const { return walking_cost_; }

  HeapPrecision& precision() { return precision_; }

  // `scale` is how many bytes each byte that was seen stands for.
  void add_to(HeapTally& tally, uint64_t cell_size, double scale) {
    for (uint32_t what = 0; what < small_.size(); ++what) {
      tally[what].instances += small_[what].instances * scale;
      tally[what].bytes += small_[what].bytes * scale;
    }
    // No two neighbouring cells are further apart, so all that is larger has been found.
    const double certain = 2 * static_cast<double>(cell_size) * scale;
    for (const auto& [end, large] : large_) {
      const auto size = static_cast<double>(large.piece.size);
      tally.add(large.piece, size >= certain ? size : static_cast<double>(large.seen) * scale);
    }
  }

 private:
  struct Large {
    HeapPiece piece;
    uint64_t seen = 0;
  };

  // The start of an object from which the cell is a short walk away. Among small objects a glance
  // back finds one. Inside a large one, three searches take turns, since any of them may be long:
  // further back, onward from the nearest known start, and by halves for a nearer start.
  std::optional<Address> object_before(const HeapSpan& span, AddressRange cell) {
    if (span.humongous) return span.start;
    const auto after = starts_.upper_bound(cell.start);
    Address known = after == starts_.begin() ? span.start : std::max(span.start, *std::prev(after));
    Address searched = cell.start;  // nothing was found from here to the cell
    Address barren = cell.start;    // nor was it at this place
    uint64_t unknown = 0;
    const uint64_t limit = walker_.cost() + kSearchBudget;
    for (uint64_t step = kFirstLookBack;; step = std::min(step * 4, kLongestLookBack)) {
      if (searched <= known + step) return known;
      const AddressRange back{searched - step, searched};
      const bool with_cell = step == kFirstLookBack && cell.size() <= kLongestLookBack;
      walker_.expect({back.start, with_cell ? cell.end : back.end});
      if (const auto found = walker_.find_object(span, back)) return found;
      searched = back.start;
      if (step < kLongestLookBack) continue;
      if (unknown > kMaxUnknown || walker_.cost() > limit || deadline_.passed()) return {};

      HeapPiece last{};
      known = walker_.walk(span, known, searched, step, [&](const HeapPiece& piece) {
        last = piece;
        unknown = piece.what == HeapPiece::kUnknown ? unknown + piece.size : 0;
      });
      if (known > cell.start) return last.start;
      starts_.insert(known);

      if (barren <= known + step || barren > searched) barren = searched;
      for (int probes = 0; probes < kProbesInATurn && barren > known + step; ++probes) {
        const Address middle = known + (barren - known) / 2 / kProbe * kProbe;
        walker_.expect({middle, middle + kProbe});
        if (const auto found = walker_.find_object(span, {middle, middle + kProbe})) {
          known = *found;
          unknown = 0;
        } else {
          barren = middle;
        }
      }
    }
  }

  HeapWalker& walker_;
  Deadline deadline_;
  uint64_t walking_cost_ = 0;
  HeapPrecision precision_;
  HeapTally small_;
  std::map<Address, Large> large_;  // by their ends
  std::set<Address> starts_;        // of pieces
};

// The spans, cut into cells of one size. It gives each cell once, in steps of the golden ratio:
// those are evenly spread wherever they stop, and follow no period that the heap may have.
class Cells {
 public:
  Cells(std::span<const HeapSpan> spans, uint64_t size) : spans_(spans), size_(size) {
    for (const HeapSpan& span : spans) {
      firsts_.push_back(count_);
      count_ += (span.size() + size - 1) / size;
    }
    // Neighbouring Fibonacci numbers have that ratio, and no common factor.
    while (round_ < count_) round_ += std::exchange(stride_, round_);
    at_ = count_ / 2;
  }

  uint64_t count() const { return count_; }

  void count_next(Sampler& sampler) {
    do {
      at_ = (at_ + stride_) % round_;
    } while (at_ >= count_);
    const size_t index = std::ranges::upper_bound(firsts_, at_) - firsts_.begin() - 1;
    const HeapSpan& span = spans_[index];
    const Address start = span.start + (at_ - firsts_[index]) * size_;
    sampler.count(span, {start, std::min(start + size_, span.end)});
  }

 private:
  std::span<const HeapSpan> spans_;
  uint64_t size_;
  std::vector<uint64_t> firsts_;  // the number of each span's first cell
  uint64_t count_ = 0;
  uint64_t stride_ = 1;
  uint64_t round_ = 1;
  uint64_t at_;
};

// Walking a cell should cost about as much as finding its first object. Among large objects that
// is hard and the walk is easy, so cells are larger there.
uint64_t choose_cell_size(HeapWalker& walker, std::span<const HeapSpan> spans, Deadline deadline) {
  Cells cells(spans, kSmallestCell);
  Sampler pilot(walker, deadline);
  const uint64_t before = walker.cost();
  for (uint64_t i = 0; i < std::min(cells.count(), kPilotCells) && !deadline.passed(); ++i) {
    cells.count_next(pilot);
  }
  const uint64_t multiple = (walker.cost() - before) / (pilot.walking_cost() + 1);
  return std::clamp(multiple * kSmallestCell, kSmallestCell, kLargestCell);
}

}  // namespace

HeapSample sample_heap(HeapWalker& walker, std::span<const HeapSpan> spans, Deadline deadline,
                       HeapTally& tally) {
  if (spans.empty()) return HeapSample::kNotNeeded;
  const uint64_t size = choose_cell_size(walker, spans, deadline);
  Cells cells(spans, size);
  Sampler sampler(walker, deadline);
  const uint64_t before = walker.cost();
  const auto spent = [&] { return walker.cost() - before; };
  uint64_t taken = 0;
  const auto scale = [&] {
    return static_cast<double>(cells.count()) / static_cast<double>(taken);
  };
  const uint64_t fewest = std::min(cells.count(), kMinCells);
  uint64_t round = 0;  // in cells, once the first is over
  while (taken < std::min(cells.count(), kMaxCells) && (spent() < kBudget || taken < fewest) &&
         !deadline.passed()) {
    cells.count_next(sampler);
    ++taken;
    if (round == 0 && (spent() >= kRoundBudget || taken == kLongestRound)) round = taken;
    if (round == 0 || taken % round != 0) continue;
    sampler.precision().end_round();
    if (taken >= fewest && sampler.precision().is_enough(tally, scale())) break;
  }
  if (taken < fewest) return HeapSample::kTooSmall;
  sampler.add_to(tally, size, scale());
  return deadline.passed() && taken < cells.count() / 4 && spent() < kRoughBudget
             ? HeapSample::kRough
             : HeapSample::kGood;
}

}  // namespace epitaph::hotspot
