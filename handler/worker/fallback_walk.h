#pragma once

#include "handler/capture/capture.h"
#include "handler/live/live_process.h"

namespace epitaph {

// A CaptureOptions::walker for when Epitaph's own unwinder has failed: it takes the native frames
// from libunwind-ptrace. The walk starts at the thread's registers, which may lie below a signal
// handler's frames.
void walk_with_libunwind(LiveProcess& process, const Thread& thread, Deadline deadline,
                         WalkedStack& stack);

}  // namespace epitaph
