#include "handler/unwind/hotspot/synchronizers.h"

namespace epitaph::hotspot {
namespace {

// AbstractQueuedSynchronizer, AbstractQueuedLongSynchronizer and the classes within them.
constexpr std::string_view kQueued = "java/util/concurrent/locks/AbstractQueued*";
constexpr Field kOwner{"java/util/concurrent/locks/AbstractOwnableSynchronizer",
                       "exclusiveOwnerThread"};
constexpr Field kConditionLock{kQueued, "this$0"};
constexpr Field kTail{kQueued, "tail"};
constexpr Field kPrevious{kQueued, "prev"};
constexpr Field kWaiter{kQueued, "waiter"};
constexpr Field kWaiterToJdk13{kQueued, "thread"};

constexpr size_t kMaxNodes = 1 << 21;
constexpr size_t kNodesPerClockRead = 256;

}  // namespace

std::optional<Synchronizers::Lock> Synchronizers::awaited(Address thread, Address blocker) {
  // A signal moves a thread to the lock's queue without waking it, so its blocker stays.
  const Address behind_condition = vm_.heap.reference(blocker, kConditionLock);
  const Address synchronizer = behind_condition ? behind_condition : blocker;
  if (!vm_.heap.reference(synchronizer, kTail)) return std::nullopt;
  const auto [known, added] = queues_.try_emplace(synchronizer);
  if (added) known->second = read(synchronizer);
  if (!known->second.threads.contains(thread)) return std::nullopt;
  return known->second.lock;
}

Synchronizers::Queue Synchronizers::read(Address synchronizer) {
  JavaHeap& heap = vm_.heap;
  Queue queue{{synchronizer, heap.reference(synchronizer, kOwner)}};
  // Latches and semaphores are built on the same queue.
  if (!queue.lock.owner && !vm_.methods.class_name(heap.class_of(synchronizer))
                                .starts_with("java/util/concurrent/locks/")) {
    return queue;
  }
  for (Address node = heap.reference(synchronizer, kTail); node && nodes_read_ < kMaxNodes;
       node = heap.reference(node, kPrevious)) {
    Address waiter = heap.reference(node, kWaiter);
    if (!waiter) waiter = heap.reference(node, kWaiterToJdk13);
    if (waiter && !queue.threads.insert(waiter).second) break;
    if (++nodes_read_ % kNodesPerClockRead == 0 && deadline_.passed()) nodes_read_ = kMaxNodes;
  }
  return queue;
}

}  // namespace epitaph::hotspot
