// Virtual threads that have no carrier. They are only objects, which the VM keeps no list of.
#pragma once

#include "handler/unwind/hotspot/jvm.h"
#include "handler/unwind/locks.h"

namespace epitaph::hotspot {

struct UnmountedThread {
  Address object;   // its java.lang.Thread
  Address monitor;  // the ObjectMonitor that it is blocked on, if any
  bool parked = false;
  bool timed = false;
};

struct UnmountedThreads {
  std::vector<UnmountedThread> threads;
  std::string shortfall;  // why there may be more, if so
};

// Those that the JDK tracks for its thread dumps, less the members of a StructuredTaskScope. A JVM
// that has never made a virtual thread takes a few reads.
UnmountedThreads find_unmounted_threads(StoppedJvm& vm, const LockLimits& limits);

// Whether this java.lang.Thread is a virtual one that has started and not ended.
bool is_live_virtual_thread(StoppedJvm& vm, Address thread);

// Its name and state.
JavaThreadFacts unmounted_facts(StoppedJvm& vm, Address thread);

}  // namespace epitaph::hotspot
