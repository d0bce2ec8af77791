#pragma once

#include <functional>
#include <span>

#include "handler/target/target.h"
#include "handler/unwind/unwinder.h"

namespace epitaph {

// Walks the threads of a target that has not been stopped. A stack counts only when two walks in a
// row agree on it, so a thread that keeps moving gets none. `add` is called once for each thread,
// in order.
void walk_running_threads(Target& target, Unwinder& unwinder, std::span<const int32_t> tids,
                          Deadline deadline,
                          const std::function<void(int32_t tid, const WalkedStack&)>& add);

}  // namespace epitaph
