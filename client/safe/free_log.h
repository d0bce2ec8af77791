// The table of schema/handoff/free_log.h. Any thread may write to it, also in a signal handler, and
// none waits for another.
#pragma once

#include "client/safe/system.h"
#include "schema/handoff/free_log.h"

namespace epitaph::client {

extern handoff::FreeLog free_log asm("epitaph_free_log_1");

// A slot that the caller is to fill and publish. Its range, `call` and `replaced` are set. Null
// after a crash, or if other threads hold all that it could have.
handoff::MemoryEvent* begin_event(handoff::MemoryCall call, Span range);
// Hands out the orders, which publishing stores.
uint64_t next_order();

// The latest event of just that range, be it a free or a mapping. Another thread may be reusing it.
const handoff::MemoryEvent* last_event(Span range);

// Says that events up to `order` are not the whole story.
void raise_horizon(uint64_t order);

// Whether the client may ask the kernel what it likes. A filter that lets a JVM run allows that.
bool may_ask_kernel();
int64_t log_time_ns();

// For each signal, before any handler of the application's can map or unmap.
void note_fault_in_free_log(const handoff::Fault& fault);
// By the thread whose crash is reported.
void close_free_log(const handoff::Fault& fault);

}  // namespace epitaph::client
