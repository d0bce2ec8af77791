#include "handler/unwind/hotspot/java_threads.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr uint32_t kMaxThreads = 1 << 18;
constexpr int kMostReadings = 4;
constexpr Field kVmThread{"java/lang/Thread", "eetop"};
constexpr Field kName{"java/lang/Thread", "name"};
constexpr Field kStatus{"java/lang/Thread", "threadStatus"};
constexpr Field kHolder{"java/lang/Thread", "holder"};
constexpr Field kHolderStatus{"java/lang/Thread$FieldHolder", "threadStatus"};

const char* java_state(int32_t status) {
  if (status & ThreadStatus::kRunnable) return "RUNNABLE";
  if (status & ThreadStatus::kBlocked) return "BLOCKED";
  if (status & ThreadStatus::kUntimed) return "WAITING";
  if (status & ThreadStatus::kTimed) return "TIMED_WAITING";
  if (status & ThreadStatus::kTerminated) return "TERMINATED";
  return status == 0 ? "NEW" : "";
}

// Each state is followed by the transition out of it.
const char* vm_state(uint32_t state) {
  constexpr const char* kNames[] = {"", "new", "in_native", "in_vm", "in_java", "blocked"};
  return state / 2 < std::size(kNames) ? kNames[state / 2] : "";
}

}  // namespace

JavaThreads::JavaThreads(Peek peek, const Layout& layout, Methods& methods, JavaHeap& heap)
    : peek_(peek), layout_(layout), methods_(methods), heap_(heap) {
  // A running VM frees its list whenever a thread starts or ends, which spoils the first entries.
  for (int reading = 1;; ++reading) {
    read_list();
    const bool is_sound = !by_tid_.empty() && !by_tid_.contains(0);
    if (is_sound || reading == kMostReadings) break;
    peek.memory().forget();
  }
}

void JavaThreads::read_list() {
  const std::vector<Address> threads = list();
  const auto [first, last] = std::minmax(
      {layout_.thread_os, layout_.thread_state, layout_.thread_object, layout_.thread_anchor,
       layout_.thread_stack_base, layout_.thread_waiting_monitor});
  prefetch(threads, first, last + 3 * kWord);
  std::vector<Address> os_threads;
  os_threads.reserve(threads.size());
  for (const Address thread : threads)
    os_threads.push_back(peek_.pointer(thread + layout_.thread_os));
  prefetch(os_threads, layout_.os_thread_id, layout_.os_thread_id + sizeof(int32_t));
  by_tid_.clear();
  by_tid_.reserve(threads.size());
  for (size_t i = 0; i < threads.size(); ++i) {
    by_tid_.emplace(peek_.at<int32_t>(os_threads[i] + layout_.os_thread_id), threads[i]);
  }
}

// Thread.join waits on the other's java.lang.Thread.
int32_t JavaThreads::joined_by(Address thread) {
  const Address monitor = peek_.pointer(thread + layout_.thread_waiting_monitor);
  const Address awaited = monitor ? heap_.root(monitor + layout_.monitor_object) : Address();
  const Address other(heap_.long_integer(awaited, kVmThread).value_or(0));
  if (!other || other == thread || object(other) != awaited) return 0;
  return peek_.at<int32_t>(peek_.pointer(other + layout_.thread_os) + layout_.os_thread_id);
}

std::vector<Address> JavaThreads::list() const {
  std::vector<Address> threads;
  if (const Address list = peek_.pointer(layout_.thread_list)) {
    threads.resize(std::min(peek_.at<uint32_t>(list + layout_.thread_list_length), kMaxThreads));
    if (!peek_.memory().read_bytes(peek_.pointer(list + layout_.thread_list_data),
                                   std::as_writable_bytes(std::span(threads)))) {
      threads.clear();
    }
    return threads;
  }
  for (Address thread = peek_.pointer(layout_.first_thread); thread && threads.size() < kMaxThreads;
       thread = peek_.pointer(thread + layout_.thread_next)) {
    threads.push_back(thread);
  }
  return threads;
}

void JavaThreads::prefetch(const std::vector<Address>& starts, uint64_t from, uint64_t to) const {
  constexpr uint64_t kLargestStructure = 8192;
  if (to - from > kLargestStructure) return;
  std::vector<AddressRange> ranges;
  ranges.reserve(starts.size());
  for (const Address start : starts) {
    if (start) ranges.push_back({start + from, start + to});
  }
  peek_.memory().prefetch(ranges);
}

std::vector<Address> JavaThreads::objects() const {
  std::vector<Address> objects;
  objects.reserve(by_tid_.size());
  for (const auto& [tid, thread] : by_tid_) objects.push_back(object(thread));
  return objects;
}

// Each level of objects is fetched for all threads at once.
void JavaThreads::prefetch_objects() {
  std::vector<Address> level = objects();
  heap_.prefetch(level);
  for (Address& object : level) object = heap_.reference(object, kHolder);
  heap_.prefetch(level);
}

void JavaThreads::prefetch_names() {
  names_fetched_ = true;
  std::vector<Address> level = objects();
  heap_.prefetch(level);
  for (Address& object : level) object = heap_.reference(object, kName);
  heap_.prefetch(level);
}

Address JavaThreads::current_object(Address thread) const {
  return layout_.thread_virtual == kAbsent ? object(thread)
                                           : heap_.root(thread + layout_.thread_virtual);
}

std::optional<int32_t> JavaThreads::status(Address object) {
  const auto status = heap_.integer(object, kStatus);
  return status ? status : heap_.integer(heap_.reference(object, kHolder), kHolderStatus);
}

Address JavaThreads::find(int32_t tid) const {
  const auto found = by_tid_.find(tid);
  return found == by_tid_.end() ? Address() : found->second;
}

std::optional<JavaThreadFacts> JavaThreads::facts(int32_t tid) {
  const Address thread = find(tid);
  if (!thread) return std::nullopt;
  if (!names_fetched_) prefetch_names();

  JavaThreadFacts facts;
  facts.vm_state = vm_state(peek_.at<uint32_t>(thread + layout_.thread_state));
  const Address platform = object(thread);
  facts.name = heap_.text(heap_.reference(platform, kName)).value_or("");
  if (const auto bits = status(platform)) facts.java_state = java_state(*bits);
  const Address current = current_object(thread);
  if (current != platform) facts.virtual_thread = heap_.text(heap_.reference(current, kName));
  facts.joins_tid = joined_by(thread);

  // Only a vtable tells a CompilerThread from another JavaThread, and those are not exported.
  if (facts.name.find(" CompilerThread") != std::string::npos) {
    const Address task =
        peek_.pointer(peek_.pointer(thread + layout_.compiler_env) + layout_.env_task);
    if (const Method* method = methods_.find(peek_.pointer(task + layout_.task_method))) {
      facts.compiling = method->function;
    }
  }
  return facts;
}

}  // namespace epitaph::hotspot
