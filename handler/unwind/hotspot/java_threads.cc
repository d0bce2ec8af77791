#include "handler/unwind/hotspot/java_threads.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr uint32_t kMaxThreads = 1 << 18;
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
  const std::vector<Address> threads = list();
  const auto [first, last] =
      std::minmax({layout.thread_os, layout.thread_state, layout.thread_object,
                   layout.thread_anchor, layout.thread_stack_base, layout.thread_waiting_monitor});
  prefetch(threads, first, last + 3 * kWord);
  std::vector<Address> os_threads;
  os_threads.reserve(threads.size());
  for (const Address thread : threads)
    os_threads.push_back(peek.pointer(thread + layout.thread_os));
  prefetch(os_threads, layout.os_thread_id, layout.os_thread_id + sizeof(int32_t));
  by_tid_.reserve(threads.size());
  for (size_t i = 0; i < threads.size(); ++i) {
    by_tid_.emplace(peek.at<int32_t>(os_threads[i] + layout.os_thread_id), threads[i]);
  }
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
