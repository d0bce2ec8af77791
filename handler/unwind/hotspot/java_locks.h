#pragma once

#include "handler/unwind/hotspot/jvm.h"
#include "handler/unwind/hotspot/virtual_threads.h"
#include "handler/unwind/locks.h"

namespace epitaph::hotspot {

struct JavaLocks {
  LockGraph graph;
  // The java.lang.Thread behind each negative tid of the graph.
  std::unordered_map<int32_t, Address> unmounted;
};

// What each Java thread waits for: a monitor, a lock of java.util.concurrent or a class's
// initialization. It reads no stack and no register, so the JVM may be running, if `vm` is new and
// its memory caches nothing from before. Then each wait and each owner was true at some time during
// the call, but not all at once: trust only a cycle that a later call finds again.
JavaLocks read_locks(StoppedJvm& vm, const LockLimits& limits);

}  // namespace epitaph::hotspot
