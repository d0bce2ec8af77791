#include "handler/unwind/locks.h"

#include <algorithm>
#include <unordered_map>

namespace epitaph {

std::vector<LockCycle> find_cycles(std::span<const LockWait> waits) {
  struct Node {
    std::optional<int32_t> next;
    const LockWait* reached_from = nullptr;
  };
  std::unordered_map<int32_t, Node> nodes;
  nodes.reserve(waits.size());
  for (const LockWait& wait : waits) {
    nodes.try_emplace(wait.tid, Node{wait.needs_owner ? wait.owner : std::nullopt});
  }

  // A thread has one edge at most, so a path has found a new cycle when it meets itself.
  std::vector<LockCycle> cycles;
  std::vector<int32_t> path;
  for (const LockWait& start : waits) {
    path.clear();
    auto at = nodes.find(start.tid);
    while (at != nodes.end() && !at->second.reached_from) {
      at->second.reached_from = &start;
      path.push_back(at->first);
      at = at->second.next ? nodes.find(*at->second.next) : nodes.end();
    }
    if (at == nodes.end() || at->second.reached_from != &start) continue;
    LockCycle& cycle = cycles.emplace_back(std::ranges::find(path, at->first), path.end());
    std::ranges::rotate(cycle, std::ranges::min_element(cycle));
  }
  std::ranges::sort(cycles);
  return cycles;
}

}  // namespace epitaph
