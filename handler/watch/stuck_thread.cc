#include "handler/watch/stuck_thread.h"

#include <algorithm>
#include <utility>

namespace epitaph {
namespace {

constexpr int kLongestChain = 16;

template <typename Test>
v1::Thread* find_thread(v1::Report& report, Test test) {
  const auto found = std::ranges::find_if(*report.mutable_threads(), test);
  return found == report.mutable_threads()->end() ? nullptr : &*found;
}

v1::Thread* with_tid(v1::Report& report, int32_t tid) {
  return find_thread(report, [&](const v1::Thread& thread) { return thread.tid() == tid; });
}

v1::Thread* inside_of(v1::Report& report, std::string_view function) {
  const auto is_it = [&](uint32_t index) {
    return std::cmp_less(index, report.frames_size()) &&
           report.frames(static_cast<int>(index)).function() == function;
  };
  return find_thread(report, [&](const v1::Thread& thread) {
    return thread.has_stack() && std::cmp_less(thread.stack(), report.stacks_size()) &&
           std::ranges::any_of(report.stacks(static_cast<int>(thread.stack())).frames(), is_it);
  });
}

const v1::Thread* mark(v1::Report& report, v1::Thread* thread) {
  if (thread == nullptr) return nullptr;
  thread->set_crashed(true);
  auto& threads = *report.mutable_threads();
  const auto place = std::find(threads.pointer_begin(), threads.pointer_end(), thread);
  std::rotate(threads.pointer_begin(), place, place + 1);
  return thread;
}

}  // namespace

// All others have blocked by now, or run native code, which a safepoint does not wait for.
void mark_safepoint_holder(v1::Report& report) {
  for (const char* state : {"in_java", "in_vm"}) {
    const auto is_in_it = [&](const v1::Thread& thread) { return thread.vm_state() == state; };
    if (mark(report, find_thread(report, is_in_it))) return;
  }
}

const v1::Thread* mark_stuck_shutdown(v1::Report& report) {
  v1::Thread* thread = report.has_jvm() ? inside_of(report, "java.lang.Shutdown.runHooks")
                                        : with_tid(report, report.process().pid());
  for (int step = 0; thread != nullptr && thread->has_joins_tid() && step < kLongestChain; ++step) {
    if (v1::Thread* joined = with_tid(report, thread->joins_tid())) thread = joined;
  }
  return mark(report, thread);
}

}  // namespace epitaph
