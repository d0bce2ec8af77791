#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "handler/live/libunwind_walker.h"
#include "handler/live/tracer.h"
#include "handler/target/target.h"
#include "schema/base/deadline.h"
#include "schema/base/result.h"

namespace epitaph {

// The ways to reach a process. The descriptors stay the caller's, and outlive the LiveProcess.
struct ProcessAccess {
  pid_t pid = 0;   // as this process sees it; 0 when it cannot
  int pidfd = -1;  // if given, guards against a pid that was reused
  // What the target opened for us, used where the kernel refuses us: /proc/self/mem,
  // maps and pagemap, /proc/self and its root directory.
  int memory_fd = -1;
  int maps_fd = -1;
  int page_map_fd = -1;
  int proc_fd = -1;
  int root_fd = -1;
  Address environment;  // the value of its `environ`, likewise
  // Who the target is, for when /proc does not say.
  std::optional<uid_t> uid;
  std::optional<gid_t> gid;
};

// A thread that is holding still by itself, having saved its registers.
struct WaitingThread {
  int32_t tid = 0;  // as the target sees it
  Registers registers;
  bool interrupted = true;  // false when the pc is a return address
};

// A running process as a Target. Nothing else in this process may wait for any child (-1) between
// stop() and release().
class LiveProcess : public Target {
 public:
  // Stops nothing. Fails when there is no way to read the process's memory.
  static Result<std::unique_ptr<LiveProcess>> open(
      const ProcessAccess& access, std::unique_ptr<Tracer> tracer = std::make_unique<Tracer>());

  // Fills threads(). Those in `waiting` are taken at their word and are never traced, so they can
  // still run callbacks and timers. The others are stopped with ptrace. One that is refused or has
  // not stopped by the deadline is listed with what can be known of it, and lacks() says why.
  // May be called again with more waiting threads.
  virtual void stop(std::span<const WaitingThread> waiting, Deadline deadline) = 0;

  // In place of stop(): fills threads() with no registers, and leaves them running.
  virtual void list_running_threads() = 0;

  // For a thread that stop() has traced. `tid` is as the target sees it.
  virtual LibunwindStack walk_with_libunwind(int32_t tid, Deadline deadline) = 0;

  // Why ptrace was refused in the last stop(), or empty.
  virtual const std::string& refusal() const = 0;

  // Lets the threads go as they were, for good, and returns for how many microseconds they were
  // held. The destructor does it too. When the target is to die, tell it to go on FIRST: threads
  // that are killed while stopped need not be woken.
  virtual uint64_t release() = 0;
};

}  // namespace epitaph
