// What a process has lately given back to the kernel. The log is in the client's own memory, under
// an exported name, so that a fork has a log of its own and a core has it too. A handler reads it
// only after a fault, and trusts none of it.
#pragma once

#include <stdint.h>

#include "schema/handoff/region.h"

namespace epitaph::handoff {

// Another layout needs another name.
inline constexpr char kFreeLogSymbol[] = "epitaph_free_log_1";

// The first five are numbered as in report.proto.
enum class MemoryCall : uint8_t {
  kMunmap = 1,
  kFree,
  kDlclose,
  kRealloc,
  kMremap,
  kMapFile,
  kMapMemory,
  kReserve,  // memory without access
};

constexpr bool gives_back(MemoryCall call) { return call < MemoryCall::kMapFile; }

// A free is written before the call, since another thread can fault before the call returns. A
// mapping is written after it.
struct alignas(64) MemoryEvent {
  static constexpr uint64_t kBusy = UINT64_MAX;

  uint64_t order;     // from 1; kBusy while the rest is written
  uint64_t replaced;  // the order of the event that had this slot and the same range, or 0
  uint64_t start;
  uint64_t end;
  uint64_t offset;  // the address of `start` in a library's ELF file
  int64_t time_ns;  // since the Unix epoch; this and the rest are for frees
  int32_t tid;
  uint16_t detail;  // plus one: the FreeDetail that this slot had last
  MemoryCall call;
  bool stayed;  // the call left the range mapped after all
  bool has_detail;
};

// The thread as it was at a free. Its stack is unwound only if the process faults there.
struct FreeDetail {
  static constexpr uint32_t kStackBytes = 16 << 10;

  uint64_t order;  // of its event; kBusy while the rest is written
  Context context;
  uint64_t stack_end;  // of the thread's stack; 0 when it ran on another
  char thread_name[16];
  Text<36> build_id;
  Text<1020> path;
  Text<kStackBytes> stack;  // from the context's stack pointer up
};

// Where the log stood when a thread faulted.
struct FaultMoment {
  uint64_t address;
  uint64_t order;
  int64_t time_ns;
};

// An event's set follows from its range. It takes the slot of an earlier event of the same range
// and direction, so a loop that maps and unmaps one address pushes out nothing else. Failing that
// it takes the slot of the set's oldest event.
struct FreeLog {
  static constexpr uint32_t kSets = 256;
  static constexpr uint32_t kWays = 8;

  FaultMoment crash;  // the log does not change once this has an order
  uint64_t last_order;
  uint64_t horizon;  // events up to this order may have been lost, so none of them counts
  uint64_t details;  // the address of `detail_count` of them, or 0
  uint32_t detail_count;
  uint32_t details_taken;
  MemoryEvent events[kSets * kWays];
};

static_assert(sizeof(FreeLog) == 131136 && sizeof(FreeDetail) == 17768);

}  // namespace epitaph::handoff
