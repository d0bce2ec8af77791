#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/render/page.h"

namespace epitaph {

// The stacks of a checked report, and what its threads wait for.
class ThreadPrinter {
 public:
  // With `folds`, each run of the runtime's frames is one line.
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

  std::string frame_line(uint32_t index) const;
  const v1::Thread* find(int32_t tid) const;
  std::string mention(int32_t tid) const;
  std::string wait_text(const v1::Wait& wait) const;
  void print_deadlocked(int32_t tid);
  void print_stack(const v1::Thread& thread);
  size_t print_runtime(std::span<const uint32_t> frames);
  void print_unnamed_modules(const v1::Thread& thread);
  void print_heading(const Threads& threads);
  void print_summary(const Threads& threads, const std::string& name);

  const v1::Report& report_;
  Page& page_;
  bool folds_;
  RenderedFrames frames_;
  std::unordered_map<int32_t, const v1::Thread*> by_tid_;
};

}  // namespace epitaph
