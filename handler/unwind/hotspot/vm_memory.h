#pragma once

#include "handler/unwind/hotspot/jvm.h"
#include "handler/unwind/memory_layout.h"
#include "schema/base/deadline.h"

namespace epitaph::hotspot {

// It needs neither native memory tracking nor a stop, since little of what it reads moves.
void locate_memory(StoppedJvm& vm, Deadline deadline, MemoryLayout& layout);

}  // namespace epitaph::hotspot
