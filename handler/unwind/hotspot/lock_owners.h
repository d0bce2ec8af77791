#pragma once

#include <map>
#include <span>

#include "handler/unwind/hotspot/virtual_threads.h"

namespace epitaph::hotspot {

// Turns each of the ways in which the VM names a lock's owner into a tid of a LockWait. Gives
// nothing unless exactly one live thread fits. Its tables are built on demand, so a JVM without
// contention pays for none.
class LockOwners {
 public:
  // `unmounted` outlives this.
  LockOwners(StoppedJvm& vm, std::span<const UnmountedThread> unmounted)
      : vm_(vm), unmounted_(unmounted) {}

  // An ObjectMonitor, and the object that it belongs to.
  std::optional<int32_t> of_monitor(Address monitor, Address object);
  // A JavaThread structure.
  std::optional<int32_t> of_vm_thread(Address thread);
  // A java.lang.Thread.
  std::optional<int32_t> tid_of(Address object);

  // The java.lang.Thread behind each negative tid that was given out.
  std::unordered_map<int32_t, Address> unmounted() && { return std::move(given_); }

 private:
  // What holds a lock: a platform thread, or else the java.lang.Thread of an unmounted one.
  struct Holder {
    int32_t tid = 0;
    Address object;

    bool operator==(const Holder&) const = default;
  };
  // A key that two threads claim gets an empty Holder.
  using Holders = std::unordered_map<uint64_t, Holder>;

  static void claim(Holders& holders, uint64_t key, Holder holder);
  std::optional<int32_t> look_up(const Holders& holders, uint64_t key);
  std::optional<int32_t> of_stack(Address address);
  std::optional<int32_t> of_id(uint64_t id);
  std::optional<int32_t> of_lock_stacks(Address object);

  StoppedJvm& vm_;
  std::span<const UnmountedThread> unmounted_;
  std::unordered_map<Address, int32_t> vm_threads_;
  std::map<Address, std::pair<Address, int32_t>> stacks_;  // by their end: their start, and a tid
  Holders ids_;
  std::optional<Holders> locked_objects_;
  std::unordered_map<int32_t, Address> given_;
};

}  // namespace epitaph::hotspot
