// handoff::kInterruptSignal, which stops threads where ptrace cannot, and ends a callback that
// hangs.
#pragma once

#include "schema/handoff/region.h"

namespace epitaph::client {

// From now on. libc's own uses of the signal still reach libc.
void catch_interrupts();

// Stops the threads that the handler has listed, waiting a second at most for them.
void park_threads(handoff::Region& shared);
void unpark_threads();

}  // namespace epitaph::client
