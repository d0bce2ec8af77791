#pragma once

#include <functional>
#include <memory>
#include <string>

#include "handler/daemon/event_loop.h"
#include "handler/daemon/look_process.h"
#include "handler/watch/pace.h"
#include "handler/worker/look.h"

namespace epitaph {
namespace v1 {
class Report;
}
class Client;

// Remembers what one client's memory has held, for a report that it will not live to give. It takes
// the pulses itself, since they never block, and forks for each look.
class MemoryWatch {
 public:
  // What all watches share. It outlives them.
  struct Owner {
    Looks& looks;
    // A look has ended, or a kill has become imminent or ceased to be.
    std::function<void(Client&)> has_news;
    // A look has found what a JVM runs: its main class or jar, and the arguments.
    std::function<void(Client&, std::string_view command)> found_vm_command;
  };

  MemoryWatch(Owner& owner, Client& client);
  ~MemoryWatch();

  // Adds the JVM's facts, the history and the last stacks, as far as they are known.
  void recall(v1::Report& report) const;
  bool kill_is_imminent() const { return is_imminent_; }

  // For a process that has been told to stop. The second takes a checkpoint that a worker has made.
  void take_stacks();
  void take_capture(int checkpoint);
  // Whether the thread that holds up its shutdown was running, so that a look could not read it.
  bool needs_stopped_stacks() const { return needs_stopped_stacks_; }

  // Lets go of the process, which a worker is about to trace.
  void let_go();
  // For a process that has crashed, and for a handler that is leaving.
  void stop();
  // The process has ended. Returns whether a look has yet to answer, which it will soon.
  bool settle();

 private:
  void take_pulse();
  void follow_threat();
  void start(LookProcess& look, LookOrder order);
  void take_answer(LookProcess& look);
  void keep(v1::Report& answer);

  Owner& owner_;
  Client& client_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shares_cgroup_;
  Pace pace_;
  uint32_t threads_ = 0;
  bool is_imminent_ = false;
  bool is_settling_ = false;
  bool needs_stopped_stacks_ = false;
  bool may_hold_ = true;               // during this threat
  std::unique_ptr<v1::Report> known_;  // all but the stacks
  std::string stacks_;                 // a serialized report
  LookProcess look_;
  LookProcess hold_;
  EventLoop::Wait pulse_;
};

}  // namespace epitaph
