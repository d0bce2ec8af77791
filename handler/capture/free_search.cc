#include "handler/capture/free_search.h"

#include <algorithm>

namespace epitaph {
namespace {

using handoff::FreeLog;
using handoff::MemoryCall;
using handoff::MemoryEvent;

bool covers(const MemoryEvent& event, uint64_t address) {
  return event.order != 0 && event.start <= address && address < event.end;
}

const MemoryEvent* last_at_fault(const FreeLog& log, uint64_t up_to) {
  const MemoryEvent* last = nullptr;
  for (const MemoryEvent& event : log.events) {
    if (!covers(event, log.crash.address) || event.order > up_to) continue;
    if (!last || event.order > last->order) last = &event;
  }
  return last;
}

// Other threads ran on between the fault and the closing of the log.
bool may_have_replaced_later_one(const FreeLog& log, uint64_t order) {
  return std::ranges::any_of(log.events, [&](const MemoryEvent& event) {
    return covers(event, log.crash.address) && event.order > log.crash.order &&
           event.replaced > order;
  });
}

// To align memory, allocators and JVMs reserve too much and unmap the ends, which nobody has used.
bool trims_reservation(const MemoryEvent& free, const MemoryEvent& mapping) {
  constexpr uint64_t kSoonAfter = 8;
  return mapping.call == MemoryCall::kReserve && free.order - mapping.order <= kSoonAfter &&
         (free.start == mapping.start) != (free.end == mapping.end);
}

}  // namespace

Blame blame_in(const FreeLog& log) {
  const MemoryEvent* last = last_at_fault(log, log.crash.order);
  const uint64_t order = last ? last->order : 0;
  if (log.horizon >= std::max<uint64_t>(order, 1) || may_have_replaced_later_one(log, order)) {
    return {.is_unsure = true};
  }
  if (!last || last->call < MemoryCall::kMunmap || !gives_back(last->call) || last->stayed)
    return {};
  const MemoryEvent* before = last_at_fault(log, order - 1);
  if (!before || before->order <= std::max(log.horizon, last->replaced) ||
      gives_back(before->call)) {
    return {last};
  }
  return trims_reservation(*last, *before) ? Blame{} : Blame{last, before};
}

bool was_unloaded_since(const FreeLog& log, uint64_t address, uint64_t order) {
  return std::ranges::any_of(log.events, [&](const MemoryEvent& event) {
    return event.call == MemoryCall::kDlclose && !event.stayed && event.order > order &&
           covers(event, address);
  });
}

}  // namespace epitaph
