#include "handler/unwind/hotspot/virtual_threads.h"

#include <fmt/core.h>

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr std::string_view kVirtualThread = "java/lang/VirtualThread";
constexpr Field kName{"java/lang/Thread", "name"};
constexpr Field kState{kVirtualThread, "state"};
constexpr Field kCarrier{kVirtualThread, "carrierThread"};
constexpr Field kWaiter{kVirtualThread, "objectWaiter"};
constexpr Field kReferent{"java/lang/ref/Reference", "referent"};
constexpr Field kContainerSets[] = {{"java/util/concurrent/ThreadPerTaskExecutor", "threads"},
                                    {"jdk/internal/vm/SharedThreadContainer", "virtualThreads"}};

constexpr std::string_view kHashMap = "java/util/concurrent/ConcurrentHashMap*";
constexpr Field kMap{kHashMap, "map"};
constexpr Field kTables[] = {{kHashMap, "table"}, {kHashMap, "nextTable"}};
constexpr Field kKey{kHashMap, "key"};
constexpr Field kNext{kHashMap, "next"};
constexpr Field kFirstOfTree{kHashMap, "first"};

constexpr int32_t kTerminated = 99;
constexpr int kMaxSubclasses = 4096;
constexpr int kMaxBootClasses = 1 << 16;
constexpr uint32_t kBucketsPerFetch = 1024;
constexpr int kMaxChain = 256;
// A table never shrinks, so it may be much larger than what it holds now.
constexpr size_t kBucketsPerThread = 16;

// The JDK renumbers the states, even in updates, so they are read from the class's constants.
struct States {
  States(StoppedJvm& vm, Address virtual_thread) : vm_(vm), class_(virtual_thread) {}

 private:
  std::optional<int32_t> constant(std::string_view name) const {
    const auto slot = vm_.heap.static_slot(class_, name);
    return slot ? vm_.peek.memory().read<int32_t>(*slot) : std::nullopt;
  }
  StoppedJvm& vm_;
  Address class_;

 public:
  std::optional<int32_t> parked = constant("PARKED");
  std::optional<int32_t> timed_parked = constant("TIMED_PARKED");
  std::optional<int32_t> blocked = constant("BLOCKED");
  std::optional<int32_t> waiting = constant("WAIT");
  std::optional<int32_t> timed_waiting = constant("TIMED_WAIT");
};

Address subclass(StoppedJvm& vm, Address klass, std::string_view name) {
  Address each = klass ? vm.peek.pointer(klass + vm.layout.class_first_subclass) : Address();
  for (int count = 0; each && count < kMaxSubclasses; ++count) {
    if (vm.methods.class_name(each) == name) return each;
    each = vm.peek.pointer(each + vm.layout.class_next_sibling);
  }
  return {};
}

// The boot loader has a small part of a service's classes.
Address boot_class(StoppedJvm& vm, std::string_view name) {
  Address& known = vm.jvm.boot_classes[name];
  const Address loader =
      vm.peek.pointer(vm.peek.pointer(vm.layout.thread_class) + vm.layout.class_loader_data);
  Address each = vm.peek.pointer(loader + vm.layout.loader_first_class);
  for (int count = 0; !known && each && count < kMaxBootClasses; ++count) {
    if (vm.methods.class_name(each) == name) known = each;
    each = vm.peek.pointer(each + vm.layout.class_next_of_loader);
  }
  return known;
}

// Null unless the class has been initialized.
Address virtual_thread_class(StoppedJvm& vm) {
  if (vm.layout.thread_virtual == kAbsent) return {};
  const Address base =
      subclass(vm, vm.peek.pointer(vm.layout.thread_class), "java/lang/BaseVirtualThread");
  const Address klass = subclass(vm, base, kVirtualThread);
  const bool used =
      vm.peek.at<uint8_t>(klass + vm.layout.class_state) > vm.layout.being_initialized;
  return klass && used ? klass : Address();
}

class Search {
 public:
  Search(StoppedJvm& vm, const LockLimits& limits, Address virtual_thread)
      : vm_(vm), limits_(limits), states_(vm, virtual_thread) {}

  UnmountedThreads run() && {
    const auto add_threads = [&](std::span<const Address> threads) {
      for (const Address thread : threads) add(thread);
    };
    for_keys(static_set("jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer",
                        "VTHREADS"),
             add_threads);
    for_keys(static_set("jdk/internal/vm/ThreadContainers", "CONTAINER_REGISTRY"),
             [&](std::span<const Address> references) {
               for (const Address reference : references) {
                 const Address container = heap_.reference(reference, kReferent);
                 for (const Field& set : kContainerSets)
                   for_keys(heap_.reference(container, set), add_threads);
               }
             });
    // While a set grows, some of its members are in both of its tables.
    std::ranges::sort(found_.threads, {}, &UnmountedThread::object);
    const auto repeats = std::ranges::unique(found_.threads, {}, &UnmountedThread::object);
    found_.threads.erase(repeats.begin(), repeats.end());
    return std::move(found_);
  }

 private:
  Address static_set(std::string_view holder, std::string_view name) {
    return heap_.static_reference(boot_class(vm_, holder), name);
  }

  bool may_go_on() {
    if (!found_.shortfall.empty()) return false;
    if (keys_ > limits_.virtual_threads || buckets_ > limits_.virtual_threads * kBucketsPerThread) {
      found_.shortfall = fmt::format("only {} virtual threads were looked at", threads_);
    } else if (limits_.deadline.passed()) {
      found_.shortfall = fmt::format("time ran out after {} virtual threads", threads_);
    }
    return found_.shortfall.empty();
  }

  // Passes on the members of a ConcurrentHashMap's key set, some at a time, and already fetched.
  void for_keys(Address set, const auto& visit) {
    for (const Field& field : kTables) {
      const Address table = heap_.reference(heap_.reference(set, kMap), field);
      const uint32_t length = table ? heap_.length(table) : 0;
      for (uint64_t first = 0; first < length && may_go_on(); first += kBucketsPerFetch) {
        std::vector<Address> nodes;
        for (uint64_t at = first; at < std::min<uint64_t>(length, first + kBucketsPerFetch); ++at) {
          nodes.push_back(heap_.element(table, at));
        }
        buckets_ += nodes.size();
        visit(keys_of(std::move(nodes)));
      }
    }
  }

  std::vector<Address> keys_of(std::vector<Address> nodes) {
    std::vector<Address> keys;
    for (int depth = 0; depth < kMaxChain && !nodes.empty(); ++depth) {
      std::erase(nodes, Address());
      heap_.prefetch(nodes);
      for (Address& node : nodes) {
        const Address key = heap_.reference(node, kKey);
        if (key) keys.push_back(key);
        node = heap_.reference(node, key ? kNext : kFirstOfTree);
      }
    }
    keys_ += keys.size();
    heap_.prefetch(keys);
    return keys;
  }

  void add(Address thread) {
    const auto state = heap_.integer(thread, kState);
    if (!state) return;
    ++threads_;
    if (heap_.reference(thread, kCarrier) || !is_live_virtual_thread(vm_, thread)) return;
    // The first releases of JDK 21 have one state for both kinds of parking.
    found_.threads.push_back({.object = thread,
                              .monitor = state == states_.blocked ? monitor_of(thread) : Address(),
                              .parked = state == states_.parked || state == states_.timed_parked,
                              .timed = state == states_.timed_parked || !states_.timed_parked});
  }

  Address monitor_of(Address thread) {
    const Address waiter(heap_.long_integer(thread, kWaiter).value_or(0));
    if (heap_.root(waiter + vm_.layout.waiter_virtual_thread) != thread) return {};
    return vm_.peek.pointer(waiter + vm_.layout.waiter_monitor);
  }

  StoppedJvm& vm_;
  JavaHeap& heap_ = vm_.heap;
  const LockLimits& limits_;
  const States states_;
  UnmountedThreads found_;
  size_t buckets_ = 0;
  size_t keys_ = 0;
  size_t threads_ = 0;
};

}  // namespace

UnmountedThreads find_unmounted_threads(StoppedJvm& vm, const LockLimits& limits) {
  const Address klass = virtual_thread_class(vm);
  return klass ? Search(vm, limits, klass).run() : UnmountedThreads();
}

bool is_live_virtual_thread(StoppedJvm& vm, Address thread) {
  const int32_t state = vm.heap.integer(thread, kState).value_or(0);
  return state != 0 && state != kTerminated;
}

JavaThreadFacts unmounted_facts(StoppedJvm& vm, Address thread) {
  JavaThreadFacts facts{.name = vm.heap.text(vm.heap.reference(thread, kName)).value_or("")};
  const States states(vm, vm.heap.class_of(thread));
  if (const auto state = vm.heap.integer(thread, kState)) {
    facts.java_state = state == states.blocked                             ? "BLOCKED"
                       : state == states.parked || state == states.waiting ? "WAITING"
                       : state == states.timed_parked || state == states.timed_waiting
                           ? "TIMED_WAITING"
                           : "RUNNABLE";
  }
  return facts;
}

}  // namespace epitaph::hotspot
