#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "handler/target/registers.h"
#include "schema/base/deadline.h"

namespace epitaph {

struct Tracee {
  enum class State : uint8_t { kGone, kRefused, kUnstopped, kStopped };

  pid_t tid = 0;
  std::optional<Registers>* registers = nullptr;  // set when it has stopped
  State state = State::kGone;
  int error = 0;  // why it was refused
};

// Stops threads with ptrace, and lets them go when it is destroyed.
//
// It traces from a thread of its own, because only a tracer's end frees a thread that is in an
// uninterruptible wait, or one that was killed, without waiting for it.
class Tracer {
 public:
  // `tasks` is /proc/PID/task, and outlives this.
  Tracer(pid_t pid, int tasks);
  ~Tracer();

  void stop(std::span<Tracee> tracees, Deadline deadline);

  // Has its thread, which is idle while the others are held, do some work meanwhile. The next
  // call of anything waits for that.
  void run_aside(std::function<void()> chore);

 private:
  struct Held {
    pid_t tid;
    int signal;  // that it was about to receive
  };

  void serve();
  void stop_all(std::span<Tracee> tracees, Deadline deadline);
  bool collect(Tracee& tracee);

  pid_t pid_;
  int tasks_;
  std::vector<Held> held_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace epitaph
