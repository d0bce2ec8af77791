#pragma once

#include "client/setup/modules.h"

namespace epitaph::client {

// Turns DebugNonSafepoints on, unless the user has set it. The compilers then record which inlined
// method each instruction belongs to, and generate the same code. Without it, a fault between two
// safepoints is blamed on the outer method.
void record_inlining(const Module& libjvm);

}  // namespace epitaph::client
