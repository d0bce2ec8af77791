#include "handler/unwind/hotspot/lock_owners.h"

#include <limits>

#include "handler/unwind/hotspot/continuations.h"

namespace epitaph::hotspot {
namespace {

constexpr Field kVmThread{"java/lang/Thread", "eetop"};
constexpr Field kId{"java/lang/Thread", "tid"};
constexpr Field kCarrier{"java/lang/VirtualThread", "carrierThread"};

}  // namespace

std::optional<int32_t> LockOwners::of_monitor(Address monitor, Address object) {
  const Layout& layout = vm_.layout;
  const auto owner = vm_.peek.at<uint64_t>(monitor + layout.monitor_owner);
  if (owner == 0) return std::nullopt;
  // A waiter made the monitor, and the owner, which took the lock without one, has not noticed.
  if (owner == layout.anonymous_owner) {
    const Address record = vm_.peek.pointer(monitor + layout.monitor_stack_locker);
    return record ? of_stack(record) : of_lock_stacks(object);
  }
  if (layout.thread_owner_id != kAbsent) return of_id(owner);
  const auto thread = of_vm_thread(Address(owner));
  return thread ? thread : of_stack(Address(owner));
}

std::optional<int32_t> LockOwners::of_vm_thread(Address thread) {
  if (vm_threads_.empty()) {
    for (const auto& [tid, each] : vm_.threads.all()) {
      if (tid > 0) vm_threads_.emplace(each, tid);
    }
  }
  const auto found = vm_threads_.find(thread);
  return found == vm_threads_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int32_t> LockOwners::tid_of(Address object) {
  JavaHeap& heap = vm_.heap;
  const Address carrier = heap.reference(object, kCarrier);
  if (carrier || !is_live_virtual_thread(vm_, object)) {
    const Address platform = carrier ? carrier : object;
    const Address thread(heap.long_integer(platform, kVmThread).value_or(0));
    return thread && vm_.threads.object(thread) == platform ? of_vm_thread(thread) : std::nullopt;
  }
  const uint64_t id = heap.long_integer(object, kId).value_or(0);
  const int32_t tid = -1 - static_cast<int32_t>((id - 1) % std::numeric_limits<int32_t>::max());
  if (id == 0 || given_.try_emplace(tid, object).first->second != object) return std::nullopt;
  return tid;
}

void LockOwners::claim(Holders& holders, uint64_t key, Holder holder) {
  Holder& known = holders.try_emplace(key, holder).first->second;
  if (known != holder) known = {};
}

std::optional<int32_t> LockOwners::look_up(const Holders& holders, uint64_t key) {
  const auto found = holders.find(key);
  if (found == holders.end()) return std::nullopt;
  return found->second.tid > 0 ? found->second.tid : tid_of(found->second.object);
}

std::optional<int32_t> LockOwners::of_stack(Address address) {
  if (stacks_.empty()) {
    for (const auto& [tid, thread] : vm_.threads.all()) {
      const AddressRange stack = vm_.threads.stack(thread);
      if (tid > 0) stacks_.try_emplace(stack.end, stack.start, tid);
    }
  }
  const auto found = stacks_.upper_bound(address);
  if (found == stacks_.end() || address < found->second.first) return std::nullopt;
  return found->second.second;
}

std::optional<int32_t> LockOwners::of_id(uint64_t id) {
  if (ids_.empty()) {
    // A carrier goes by the id of the thread that it carries.
    for (const auto& [tid, thread] : vm_.threads.all()) {
      claim(ids_, vm_.peek.at<uint64_t>(thread + vm_.layout.thread_owner_id), {tid});
    }
    for (const UnmountedThread& thread : unmounted_) {
      ids_.try_emplace(vm_.heap.long_integer(thread.object, kId).value_or(0),
                       Holder{0, thread.object});
    }
  }
  return look_up(ids_, id);
}

std::optional<int32_t> LockOwners::of_lock_stacks(Address object) {
  if (!locked_objects_) {
    const Layout& layout = vm_.layout;
    Holders& holders = locked_objects_.emplace();
    for (const auto& [tid, thread] : vm_.threads.all()) {
      // The top is an offset from the thread.
      const Address stack = thread + layout.thread_lock_stack;
      const Address top = thread + vm_.peek.at<uint32_t>(stack + layout.lock_stack_top);
      if (top > stack + layout.lock_stack_size) continue;
      for (Address at = stack + layout.lock_stack_base; at < top; at += kWord) {
        claim(holders, vm_.heap.on_stack(at).value(), {tid});
      }
    }
    for (const UnmountedThread& thread : unmounted_) {
      for (const Address locked : locked_objects(vm_, thread.object)) {
        claim(holders, locked.value(), {0, thread.object});
      }
    }
  }
  return object ? look_up(*locked_objects_, object.value()) : std::nullopt;
}

}  // namespace epitaph::hotspot
