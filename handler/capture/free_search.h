// Which event of a client's log is to blame for a fault. The log may hold anything.
#pragma once

#include "schema/handoff/free_log.h"

namespace epitaph {

struct Blame {
  const handoff::MemoryEvent* free = nullptr;     // null for nobody
  const handoff::MemoryEvent* mapping = nullptr;  // what the free undid, if the log still has that
  bool is_unsure = false;                         // the log has lost events that might tell
};

// For the fault in `log.crash`: the last event at its address, if that is a free.
Blame blame_in(const handoff::FreeLog& log);

// Whether a library that held `address` was unloaded after the event with that order.
bool was_unloaded_since(const handoff::FreeLog& log, uint64_t address, uint64_t order);

}  // namespace epitaph
