#pragma once

#include <span>

#include "handler/target/target.h"
#include "handler/unwind/unwinder.h"

namespace epitaph {

// What `threads`, which are all the target's, wait for. Waits that are read at different times can
// form a cycle that never was. So unless every thread is stopped, only those count that several
// readings agree on, and frames of earlier walks become invalid.
LockGraph read_steady_locks(Target& target, Unwinder& unwinder,
                            std::span<const Thread* const> threads, const LockLimits& limits);

}  // namespace epitaph
