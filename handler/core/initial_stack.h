#pragma once

#include "handler/core/dump.h"

namespace epitaph {

// Takes the program's path, arguments and environment from the top of the main thread's stack,
// where the kernel put them. Leaves the dump's facts alone where that is lost.
void read_initial_stack(Memory& memory, Dump& dump);

}  // namespace epitaph
