#pragma once

#include <cstdint>
#include <thread>

#include "handler/worker/job.h"

namespace epitaph {

// Freeing a large heap is most of a process's death. This starts a thread that shares that work
// with the dying process, through process_mrelease. Call it just before letting the process die.
// It starts none for a small process, or one that may dump core.
std::jthread help_free_memory(const Subject& subject, uint64_t resident_bytes);

}  // namespace epitaph
