#pragma once

#include <cstdint>
#include <thread>

#include "handler/worker/job.h"

namespace epitaph {

// Releases a client that will now die. Freeing a large heap is most of that death, so the returned
// thread shares the work with it, through process_mrelease. There is none for a small process, or
// one that may dump core. Join it before the region goes.
std::jthread release_to_die(SharedRegion& region, const Subject& subject, uint64_t resident_bytes);

}  // namespace epitaph
