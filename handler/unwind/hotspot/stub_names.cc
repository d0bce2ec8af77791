#include "handler/unwind/hotspot/stub_names.h"

#include "handler/symbols/modules.h"

namespace epitaph::hotspot {
namespace {

constexpr int kMaxPieces = 4096;

}  // namespace

std::string StubNames::codelet(Address pc) {
  if (!codelets_) {
    codelets_.emplace();
    const Address queue = peek_.pointer(layout_.interpreter);
    Address next = peek_.pointer(queue + layout_.queue_buffer);
    const Address end = next + peek_.at<uint32_t>(queue + layout_.queue_end);
    for (int i = 0; i < kMaxPieces && next < end; ++i) {
      const Address start = next;
      next += peek_.at<uint32_t>(start + layout_.codelet_size);
      codelets_->emplace(next, Piece{start, start + layout_.codelet_description});
    }
  }
  return name_in(*codelets_, pc);
}

std::string StubNames::routine(Address pc) {
  if (!routines_) {
    routines_.emplace();
    const auto list = modules_.find_symbol(libjvm_, "_ZN12StubCodeDesc5_listE");
    Address entry = peek_.pointer(list.value_or(Address()));
    for (int i = 0; entry && i < kMaxPieces; ++i, entry = peek_.pointer(entry)) {
      const Address range = entry + layout_.stub_range;
      routines_->emplace(peek_.pointer(range + kWord),
                         Piece{peek_.pointer(range), entry + 2 * kWord});
    }
  }
  return name_in(*routines_, pc);
}

std::string StubNames::name_in(const Pieces& pieces, Address pc) const {
  const auto found = pieces.upper_bound(pc);
  return found == pieces.end() || pc < found->second.start ? "" : peek_.text(found->second.name);
}

}  // namespace epitaph::hotspot
