#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "handler/arch/signal_info.h"
#include "handler/target/target.h"
#include "schema/base/deadline.h"
#include "schema/symbolize/symbolize.h"

namespace epitaph {

namespace v1 {
class Report;
}
struct WalkedStack;

// The thread that a report is about, and what hit it.
struct Fault {
  int32_t tid = 0;  // as the target sees it
  std::optional<SignalInfo> signal;
  // Where its stack starts, when that is not where the Target has it.
  std::optional<Registers> registers;
  bool interrupted = true;  // false when their pc is a return address
  // It is from a core, so an earlier fault may lie under a signal frame.
  bool dumped = false;
  // If set, the thread is the VM's own, and announces this OutOfMemoryError for another.
  std::string announces;
};

struct CaptureOptions {
  std::string sysroot;  // what separate debug files are under, if not /
  // Whether the target ran on this machine, which the report then describes.
  bool local = true;
  // Whether to divide the resident memory into parts, and to say what fills the Java heap.
  bool memory = false;
  bool heap = false;
  // Those that were killed have left only the runtimes' records.
  enum class Threads : uint8_t { kStopped, kRunning, kKilled, kLeftOut };
  Threads threads = Threads::kStopped;
  // If set, it walks each thread that has registers, and the runtimes are never asked.
  std::function<void(const Thread&, Deadline, WalkedStack&)> walker;
};

// Turns a stopped Target into a report whose native frames have no names yet. It fills process,
// memory, signal, host, jvm, modules, frames, stacks, threads and deadlocks, adds to missing, and
// leaves all other fields alone. Nothing is masked. Belongs to the Target's thread.
class Capture {
 public:
  // Does all that needs the target, which may be released as soon as this returns: notes the fault,
  // walks every stack, the crashed thread's first, and adds the threads to the report. The
  // references outlive the Capture.
  Capture(Target& target, const std::optional<Fault>& fault, Deadline deadline, v1::Report& report,
          CaptureOptions options = {});
  ~Capture();

  // Writes the rest of what was read into the report. Call it once.
  void finish();

  // For symbolize(): looks in the files that the target had mapped. Lives as long as the Capture.
  SymbolLookup symbols(Deadline deadline);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace epitaph
