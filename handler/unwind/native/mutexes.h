#pragma once

#include <span>

#include "handler/target/target.h"
#include "handler/unwind/locks.h"

namespace epitaph {

class Modules;

// Adds the threads that sleep on a pthread mutex of glibc, unless the graph has them already. It
// takes their registers, and reads memory only for those whose system call is such a sleep. The
// locks get no names. Finds none on ppc64, where a call's result replaces the futex's address.
void add_mutex_waits(Memory& memory, const Modules& modules, std::span<const Thread* const> threads,
                     LockGraph& graph);

}  // namespace epitaph
