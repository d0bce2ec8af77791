#pragma once

#include <csignal>

#include "schema/base/unique_fd.h"

namespace epitaph {

// What this process was started with, and a command that it runs should have too.
struct InheritedSignals {
  sigset_t blocked;
  sighandler_t on_child;
};

// Blocks every signal. Call it before starting any child.
InheritedSignals take_over_signals();

// A signalfd for those signals.
UniqueFd open_signal_queue();

}  // namespace epitaph
