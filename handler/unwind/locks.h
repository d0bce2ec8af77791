// Who waits for whom. Nothing here needs a stack, so a running process can be sampled too.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "handler/target/address.h"
#include "schema/base/deadline.h"

namespace epitaph {

// One thread and the lock that it cannot get. Tids are as the target sees them. A virtual thread
// has its carrier's while it is mounted, and otherwise its Java thread id, negated.
struct LockWait {
  // report.proto says what these mean.
  enum class Kind : uint8_t { kMonitor = 1, kSynchronizer, kClassInitialization, kMutex };

  int32_t tid = 0;
  Kind kind = Kind::kMonitor;
  std::string lock;  // a class; the target's text, which may be any bytes
  Address address;   // a collector may change it while the wait lasts
  std::optional<int32_t> owner;
  // False when the wait can end although the owner stands still, as one with a timeout does.
  bool needs_owner = true;
};

struct LockGraph {
  std::vector<LockWait> waits;  // at most one for a thread
  std::string shortfall;        // why there may be more, if so
};

// Bounds the search among unmounted virtual threads, of which there can be millions.
struct LockLimits {
  Deadline deadline;
  size_t virtual_threads = size_t{1} << 20;
};

// The tids of a cycle. Each waits for the next, and the last for the first.
using LockCycle = std::vector<int32_t>;

// Every cycle of waits that need their owner, in linear time. Each starts at its lowest tid and
// they are sorted, so two samples of one deadlock are equal. Of two waits of one thread, the first
// counts. A cycle is a deadlock only if the process stood still while the waits were read.
std::vector<LockCycle> find_cycles(std::span<const LockWait> waits);

}  // namespace epitaph
