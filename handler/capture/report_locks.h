#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "handler/symbols/modules.h"
#include "handler/unwind/locks.h"

namespace epitaph {

namespace v1 {
class Report;
class Thread;
}  // namespace v1

// The part of a lock graph that goes into a report.
class ReportLocks {
 public:
  explicit ReportLocks(LockGraph graph);
  ReportLocks(const ReportLocks&) = delete;

  // Those of `threads`, and the unmounted ones that are in a cycle or are waited for. A crashed
  // thread stays first, and the cycles follow, so that they are the last to lose their stacks.
  std::vector<const Thread*> order(std::span<const Thread* const> threads,
                                   const Thread* crashed) const;

  // For a thread that has its tid.
  void add_wait(v1::Thread& thread) const;
  void add_deadlocks(v1::Report& report) const;

  // Keeps the files that name_mutexes() will read. This needs the target, and that does not.
  void hold_modules(Modules& modules) const;
  static void name_mutexes(Modules& modules, v1::Report& report);

 private:
  bool list(int32_t tid);

  LockGraph graph_;
  std::unordered_map<int32_t, const LockWait*> waits_;
  std::vector<LockCycle> cycles_;
  std::map<int32_t, Thread, std::greater<>> unmounted_;
  bool too_many_unmounted_ = false;
};

}  // namespace epitaph
