#include "handler/unwind/hotspot/heap_sample.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <set>

namespace epitaph::hotspot {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kCell = 4 * kKiB;
constexpr uint64_t kBudget = 128 * kKiB * kKiB;
constexpr uint64_t kMinCells = 256;
constexpr uint64_t kMaxCells = 32 * kKiB;
// An object from this size on is remembered, since later cells may lie in it too.
constexpr uint64_t kLarge = 32 * kKiB;

// For finding the object that a cell starts in.
constexpr uint64_t kFirstLookBack = 256;
constexpr uint64_t kLongestLookBack = 32 * kKiB;
constexpr uint64_t kProbe = 2 * kKiB;
constexpr uint64_t kSearchBudget = 8 * kKiB * kKiB;
constexpr uint64_t kMaxUnknown = 128 * kKiB;

class Sampler {
 public:
  Sampler(HeapWalker& walker, Deadline deadline) : walker_(walker), deadline_(deadline) {}

  void count(const HeapSpan& span, AddressRange cell) {
    const auto visit = [&](const HeapPiece& piece) {
      if (piece.end() <= cell.start) return;
      const uint64_t inside = std::min(piece.end(), cell.end) - std::max(piece.start, cell.start);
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

  // `scale` is how many bytes each byte that was seen stands for.
  void add_to(HeapTally& tally, double scale) {
    for (uint32_t what = 0; what < small_.size(); ++what) {
      tally[what].instances += small_[what].instances * scale;
      tally[what].bytes += small_[what].bytes * scale;
    }
    // No two neighbouring cells are further apart, so all that is larger has been found.
    const double certain = 2 * kCell * scale;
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

  // The start of an object at or shortly before the cell, with no other way through to it than a
  // short walk. Among small objects a glance back finds one. Inside a large one, three searches
  // take turns, since any of them may be long: further back, onward from the nearest known start,
  // and by halves for a nearer start.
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
      walker_.expect({back.start, step == kFirstLookBack ? cell.end : back.end});
      if (const auto found = walker_.find_object(span, back)) return found;
      searched = back.start;
      if (step < kLongestLookBack / 2) continue;
      if (unknown > kMaxUnknown || walker_.cost() > limit || deadline_.passed()) return {};

      HeapPiece last{};
      known = walker_.walk(span, known, searched, step, [&](const HeapPiece& piece) {
        last = piece;
        unknown = piece.what == HeapPiece::kUnknown ? unknown + piece.size : 0;
      });
      if (known > cell.start) return last.start;
      starts_.insert(known);

      if (barren <= known + step || barren > searched) barren = searched;
      if (barren <= known + step) continue;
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

  HeapWalker& walker_;
  Deadline deadline_;
  HeapTally small_;
  std::map<Address, Large> large_;  // by their ends
  std::set<Address> starts_;        // of pieces
};

}  // namespace

bool sample_heap(HeapWalker& walker, std::span<const HeapSpan> spans, Deadline deadline,
                 HeapTally& tally) {
  std::vector<uint64_t> first_cells;
  uint64_t cells = 0;
  for (const HeapSpan& span : spans) {
    first_cells.push_back(cells);
    cells += (span.size() + kCell - 1) / kCell;
  }
  if (cells == 0) return true;
  // Steps of the golden ratio are evenly spread wherever they stop, and follow no period that the
  // heap may have. Without a common factor they visit no cell twice.
  auto stride = static_cast<uint64_t>(static_cast<double>(cells) / std::numbers::phi);
  while (std::gcd(stride, cells) != 1) ++stride;

  Sampler sampler(walker, deadline);
  const uint64_t limit = walker.cost() + kBudget;
  const uint64_t needed = std::min(cells, kMinCells);
  uint64_t taken = 0;
  for (uint64_t cell = cells / 2; taken < std::min(cells, kMaxCells) &&
                                  (walker.cost() < limit || taken < needed) && !deadline.passed();
       ++taken, cell = (cell + stride) % cells) {
    const size_t index = std::ranges::upper_bound(first_cells, cell) - first_cells.begin() - 1;
    const HeapSpan& span = spans[index];
    const Address start = span.start + (cell - first_cells[index]) * kCell;
    sampler.count(span, {start, std::min(start + kCell, span.end)});
  }
  if (taken < needed) return false;
  sampler.add_to(tally, static_cast<double>(cells) / static_cast<double>(taken));
  return true;
}

}  // namespace epitaph::hotspot
