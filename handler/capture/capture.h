#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "handler/arch/signal_info.h"
#include "handler/target/target.h"
#include "schema/base/deadline.h"

namespace epitaph {

namespace v1 {
class Report;
}
class Redactor;

// The thread that a report is about, and what hit it.
struct Fault {
  int32_t tid = 0;  // as the target sees it
  std::optional<SignalInfo> signal;
  // Where its stack starts, when that is not where the Target has it.
  std::optional<Registers> registers;
  // It is from a core, so an earlier fault may lie under a signal frame.
  bool dumped = false;
};

struct CaptureOptions {
  // Separate debug files, found by build id, give function names. With this, they give lines too.
  bool debug_file_lines = false;
  std::string debug_root;  // what they are under, if not /
  // Whether the target ran on this machine, which the report then describes.
  bool local = true;
  // Threads that would take the stacks past this size are listed without theirs.
  size_t stack_bytes = 2 << 20;
};

// Turns a Target into a report, in three steps that are taken in order. It fills process, memory,
// signal, host, jvm, modules, frames, stacks and threads, adds to missing, and leaves all other
// fields alone. Whatever can wait is left to the last step, which also redacts the report.
// Belongs to the Target's thread.
class Capture {
 public:
  // Finds the modules and the JVM. The references outlive the Capture.
  Capture(Target& target, v1::Report& report, Redactor& redactor, CaptureOptions options = {});
  ~Capture();

  // For a target that still runs. The first walks its threads and discards their stacks: what it
  // learns, and the memory that it touches, shorten the pause. The second follows the stop.
  void rehearse(std::span<const Thread> running, Deadline deadline);
  void catch_up();

  // Notes the signal and where it struck. The target is stopped, and the fault's thread is among
  // its threads.
  void describe(const std::optional<Fault>& fault);

  // Walks every stack, the crashed thread's first. The target may be released as soon as this
  // returns.
  void unwind(Deadline deadline);

  // Names the frames and completes the report. Does not touch the target.
  void finish(Deadline deadline);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace epitaph
