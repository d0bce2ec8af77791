// handoff::kInterruptSignal, which stops threads where ptrace cannot, ends a callback that hangs,
// and is what the doorbell sends.
#pragma once

#include <sys/types.h>

#include "schema/handoff/region.h"

namespace epitaph::client {

// From now on. libc's own uses of the signal still reach libc.
void catch_interrupts();

// Leaves `pipe` as it is on failure.
void make_doorbell(int (&pipe)[2]);

// Has that thread report the signal that its handler is looking at, if it is in one.
bool ask_for_report(pid_t tid);

// Stops the threads that the handler has listed, waiting a second at most for them.
void park_threads(handoff::Region& shared);
void unpark_threads();

}  // namespace epitaph::client
