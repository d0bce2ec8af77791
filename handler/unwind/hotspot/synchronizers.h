#pragma once

#include <unordered_set>

#include "handler/unwind/hotspot/jvm.h"
#include "schema/base/deadline.h"

namespace epitaph::hotspot {

// The locks of java.util.concurrent. Each is read once.
class Synchronizers {
 public:
  struct Lock {
    Address object;
    Address owner;  // a java.lang.Thread; null when it is free, or shared among readers
  };

  Synchronizers(StoppedJvm& vm, Deadline deadline) : vm_(vm), deadline_(deadline) {}

  // The lock for which the java.lang.Thread `thread` is parked on `blocker`. Nothing if it waits
  // for an event instead, such as a latch or a condition that has not been signalled.
  std::optional<Lock> awaited(Address thread, Address blocker);

 private:
  struct Queue {
    Lock lock;
    std::unordered_set<Address> threads;  // empty unless it is a lock
  };

  Queue read(Address synchronizer);

  StoppedJvm& vm_;
  Deadline deadline_;
  std::unordered_map<Address, Queue> queues_;
  size_t nodes_read_ = 0;
};

}  // namespace epitaph::hotspot
