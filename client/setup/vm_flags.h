#pragma once

#include "client/setup/modules.h"

namespace epitaph::client {

// Finds the flags of client/safe/oom_errors.h.
//
// Also turns DebugNonSafepoints on, unless the user has set it. The compilers then record which
// inlined method each instruction belongs to, and generate the same code. Without it, a fault
// between two safepoints is blamed on the outer method.
void find_vm_flags(const Module& libjvm);

}  // namespace epitaph::client
