#include "handler/unwind/hotspot/java_locks.h"

#include <algorithm>

#include "handler/unwind/hotspot/classes.h"
#include "handler/unwind/hotspot/lock_owners.h"
#include "handler/unwind/hotspot/synchronizers.h"

namespace epitaph::hotspot {
namespace {

using Kind = LockWait::Kind;

constexpr Field kBlocker{"java/lang/Thread", "parkBlocker"};
constexpr Field kVmThread{"java/lang/Thread", "eetop"};
constexpr uint64_t kMaxMirrorBytes = 512;

class LockReader {
 public:
  LockReader(StoppedJvm& vm, const LockLimits& limits) : vm_(vm), limits_(limits) {}

  JavaLocks read() && {
    vm_.threads.prefetch_objects();
    std::vector<Parked> parked;
    for (const auto& [tid, thread] : vm_.threads.all()) add_platform(tid, thread, parked);
    for (const UnmountedThread& thread : virtual_.threads) add_unmounted(thread, parked);

    std::vector<Address> blockers(parked.size());
    std::ranges::transform(parked, blockers.begin(), &Parked::blocker);
    vm_.heap.prefetch(blockers);
    for (const Parked& thread : parked) add_parked(thread);

    std::string shortfall = std::move(virtual_.shortfall);
    if (shortfall.empty() && limits_.deadline.passed()) shortfall = "time ran out";
    return {{std::move(waits_), std::move(shortfall)}, std::move(owners_).unmounted()};
  }

 private:
  struct Parked {
    std::optional<int32_t> tid;  // an unmounted thread gets one only if it waits for a lock
    Address object;              // its java.lang.Thread
    Address blocker;
    bool timed;
  };

  void add_platform(int32_t tid, Address thread, std::vector<Parked>& parked) {
    if (tid <= 0) return;
    if (const Address pending = peek_.pointer(thread + layout_.thread_pending_monitor)) {
      return add_monitor(tid, pending);
    }
    const Address object = vm_.threads.object(thread);
    const int32_t status = vm_.threads.status(object).value_or(0);
    if (status & ThreadStatus::kParked) {
      // A collector that compacts changes references before it moves their objects.
      if (Address(vm_.heap.long_integer(object, kVmThread).value_or(0)) != thread) return;
      const Address current = vm_.threads.current_object(thread);
      if (const Address blocker = vm_.heap.reference(current, kBlocker)) {
        parked.push_back({tid, current, blocker, (status & ThreadStatus::kTimed) != 0});
      }
      return;
    }
    const Address waited = peek_.pointer(thread + layout_.thread_waiting_monitor);
    // Object.wait was notified, and must take the monitor back.
    if (waited && (status & ThreadStatus::kBlocked)) return add_monitor(tid, waited);
    // The VM's own waits leave the status alone.
    if (!(status & ThreadStatus::kRunnable)) return;
    add_initialization(tid, waited ? initialized_under(object_of(waited))
                                   : peek_.pointer(thread + layout_.thread_awaited_class));
  }

  void add_unmounted(const UnmountedThread& thread, std::vector<Parked>& parked) {
    if (thread.monitor) return add_monitor(owners_.tid_of(thread.object), thread.monitor);
    if (!thread.parked) return;
    if (const Address blocker = vm_.heap.reference(thread.object, kBlocker)) {
      parked.push_back({std::nullopt, thread.object, blocker, thread.timed});
    }
  }

  Address object_of(Address monitor) const {
    return vm_.heap.root(monitor + layout_.monitor_object);
  }

  void add_monitor(std::optional<int32_t> tid, Address monitor) {
    const auto [known, added] = monitors_.try_emplace(monitor);
    LockWait& wait = known->second;
    if (added) {
      const Address object = object_of(monitor);
      wait = {.lock = name_of(object), .address = object};
      if (!limits_.deadline.passed()) wait.owner = owners_.of_monitor(monitor, object);
    }
    // The VM notes that a thread has stopped waiting a little after it has the monitor.
    if (!tid || wait.owner == tid) return;
    waits_.emplace_back(wait).tid = *tid;
  }

  void add_parked(const Parked& thread) {
    const auto lock = synchronizers_.awaited(thread.object, thread.blocker);
    if (!lock) return;
    const auto tid = thread.tid ? thread.tid : owners_.tid_of(thread.object);
    if (!tid) return;
    const auto owner = owners_.tid_of(lock->owner);
    // A lock that is not reentrant may be one that any thread can release.
    waits_.push_back({*tid, Kind::kSynchronizer, name_of(lock->object), lock->object, owner,
                      !thread.timed && owner != tid});
  }

  bool is_being_initialized(Address klass) const {
    return klass && peek_.at<uint8_t>(klass + layout_.class_state) == layout_.being_initialized;
  }

  void add_initialization(int32_t tid, Address klass) {
    if (!is_being_initialized(klass)) return;
    const auto owner = owners_.of_vm_thread(peek_.pointer(klass + layout_.class_initializer));
    if (!owner || owner == tid) return;
    waits_.push_back({tid, Kind::kClassInitialization, class_name(klass), klass, owner});
  }

  // A class's initialization lock is an array that only its java.lang.Class refers to, in a field
  // that the VM adds or borrows.
  Address initialized_under(Address lock) {
    if (vm_.methods.class_name(vm_.heap.class_of(lock)) != "[I") return {};
    if (!initializing_) {
      auto& classes = initializing_.emplace();
      for_each_class(vm_, limits_.deadline, [&](Address klass) {
        if (!is_being_initialized(klass)) return;
        const Address mirror = vm_.heap.mirror(klass);
        const uint64_t size = std::min(vm_.heap.instance_size(mirror), kMaxMirrorBytes);
        for (uint64_t at = kWord; at < size; at += vm_.heap.reference_size()) {
          classes.emplace(vm_.heap.reference_at(mirror + at), klass);
        }
      });
    }
    const auto found = initializing_->find(lock);
    return found == initializing_->end() ? Address() : found->second;
  }

  const std::string& class_name(Address klass) {
    const auto [known, added] = names_.try_emplace(klass);
    if (added) known->second = external_name(vm_.methods.class_name(klass));
    return known->second;
  }

  std::string name_of(Address object) {
    const std::string& name = class_name(vm_.heap.class_of(object));
    if (name != "java.lang.Class") return name;
    const Address klass = peek_.pointer(object + peek_.at<uint32_t>(layout_.mirror_class_offset));
    return klass ? class_name(klass) + ".class" : name;
  }

  StoppedJvm& vm_;
  const Peek peek_ = vm_.peek;
  const Layout& layout_ = vm_.layout;
  const LockLimits& limits_;
  UnmountedThreads virtual_ = find_unmounted_threads(vm_, limits_);
  LockOwners owners_{vm_, virtual_.threads};
  Synchronizers synchronizers_{vm_, limits_.deadline};
  std::unordered_map<Address, LockWait> monitors_;  // without a tid
  std::unordered_map<Address, std::string> names_;
  // The classes that are being initialized, by each object that their java.lang.Class refers to.
  std::optional<std::unordered_map<Address, Address>> initializing_;
  std::vector<LockWait> waits_;
};

}  // namespace

JavaLocks read_locks(StoppedJvm& vm, const LockLimits& limits) {
  return LockReader(vm, limits).read();
}

}  // namespace epitaph::hotspot
