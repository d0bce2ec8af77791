#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/render/page.h"
#include "schema/render/stack_printer.h"

namespace epitaph {

// The threads of a checked report, and what they wait for.
class ThreadPrinter {
 public:
  ThreadPrinter(const v1::Report& report, Page& page, bool folds = false);

  void print_exceptions();
  void print_deadlocks();
  // Also what it takes to name the frames that have no name.
  void print_crashed(const v1::Thread& thread);
  void print_freed_by();
  // Every thread but `crashed`, those with the same stack together, and the idle ones last.
  void print_others(const v1::Thread* crashed, bool in_full);

 private:
  using Threads = std::vector<const v1::Thread*>;

  const v1::Thread* find(int32_t tid) const;
  std::string mention(int32_t tid) const;
  std::string wait_text(const v1::Wait& wait) const;
  void print_deadlocked(int32_t tid);
  void print_stack(const v1::Thread& thread);
  void print_heading(const Threads& threads);
  void print_summary(const Threads& threads, const std::string& name);

  const v1::Report& report_;
  Page& page_;
  StackPrinter stacks_;
  std::unordered_map<int32_t, const v1::Thread*> by_tid_;
};

}  // namespace epitaph
