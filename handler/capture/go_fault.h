#pragma once

#include "handler/capture/capture.h"
#include "handler/symbols/modules.h"

namespace epitaph {

// Go's handler makes a fault look like a call of its panic code, which ends in SIGABRT. Returns the
// fault that `thread` is dying of in that way, if any. Only x86-64 is known.
std::optional<Fault> fault_under_go_panic(Target& target, Modules& modules, const Thread& thread);

}  // namespace epitaph
