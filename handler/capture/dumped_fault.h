// What a client would have told us, recovered from a core.
#pragma once

#include <string>

#include "handler/capture/capture.h"
#include "handler/symbols/modules.h"

namespace epitaph {

// A process that handles a fault, as HotSpot does, and then ends itself, dumps core inside its
// handler. Returns the first fault, from under the signal frame, or else `last`.
Fault original_fault(Target& target, Modules& modules, const Thread& thread, const Fault& last);

// What libc printed before it called abort(), or empty.
std::string abort_message(Target& target, const Modules& modules);

}  // namespace epitaph
