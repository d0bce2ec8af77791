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

// Stops threads with ptrace, and lets them go.
//
// It traces from a thread of its own, because only a tracer's end frees a thread that is in an
// uninterruptible wait, or one that was killed, without waiting for it.
class Tracer {
 public:
  ~Tracer() { release(); }

  // Starts its thread ahead of need, which takes longer than stopping a small process does. If
  // there can be none, every tracee is refused.
  bool prepare();
  bool has_thread() const { return thread_.joinable(); }

  // `tasks` is /proc/`pid`/task.
  void stop(pid_t pid, int tasks, std::span<Tracee> tracees, Deadline deadline);

  // Has its thread do some work, such as ptrace allows it alone, and waits for that.
  void run(const std::function<void()>& job);

  // Has its thread, which is idle while the others are held, do some work meanwhile. The next
  // call of anything waits for that.
  void run_aside(std::function<void()> chore);

  // Lets the threads go, for good, and returns the time at which the last one went on.
  Deadline::Clock::time_point release();

 private:
  struct Held {
    pid_t tid;
    int signal;  // that it was about to receive
  };

  void serve();
  void stop_all(pid_t pid, int tasks, std::span<Tracee> tracees, Deadline deadline);
  bool collect(pid_t pid, Tracee& tracee);

  std::vector<Held> held_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool ending_ = false;
  Deadline::Clock::time_point released_;
  std::thread thread_;
};

}  // namespace epitaph
