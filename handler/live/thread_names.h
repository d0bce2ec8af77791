#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <span>
#include <string>
#include <vector>

namespace epitaph {

// The kernel's names for threads. Reading one costs as much as walking its stack, so a second
// thread can read them ahead, from the last to the first.
class ThreadNames {
 public:
  // `tasks` is /proc/PID/task, and outlives this.
  ThreadNames(int tasks, std::span<const pid_t> tids);

  // The only call for the second thread. Returns when it meets get(), or after cancel().
  void read_ahead();
  void cancel() { asked_ = slots_.size(); }

  std::string get(size_t index);

 private:
  using Name = std::array<char, 16>;  // ends with a NUL
  struct Slot {
    pid_t tid = 0;
    Name name{};
    std::atomic<bool> ready = false;
  };

  Name read_name(pid_t tid) const;

  int tasks_;
  std::vector<Slot> slots_;
  std::atomic<size_t> asked_ = 0;  // nothing below this is worth reading ahead
};

}  // namespace epitaph
