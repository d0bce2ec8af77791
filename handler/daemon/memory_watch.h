#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "handler/daemon/event_loop.h"
#include "handler/process/fork.h"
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
    EventLoop& loop;
    // A look has ended, or a kill has become imminent or ceased to be.
    std::function<void(Client&)> has_news;
    std::set<pid_t> looks;  // until the daemon has reaped them
  };

  MemoryWatch(Owner& owner, Client& client);
  ~MemoryWatch();

  // Adds the JVM's facts, the history and the last stacks, as far as they are known.
  void recall(v1::Report& report) const;
  bool kill_is_imminent() const { return is_imminent_; }

  // Lets go of the process, which a worker is about to trace.
  void let_go();
  // For a process that has crashed, and for a handler that is leaving.
  void stop();
  // The process has ended. Returns whether a look has yet to answer, which it will soon.
  bool settle();

 private:
  struct Look {
    Fork process;
    EventLoop::Wait answer;
  };

  void take_pulse();
  void follow_threat();
  void start(Look& look, LookOrder order);
  void take_answer(Look& look);
  void keep(v1::Report& answer);
  void end(Look& look);

  Owner& owner_;
  Client& client_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shares_cgroup_;
  Pace pace_;
  uint32_t threads_ = 0;
  bool is_imminent_ = false;
  bool is_settling_ = false;
  bool may_hold_ = true;               // during this threat
  std::unique_ptr<v1::Report> known_;  // all but the stacks
  std::string stacks_;                 // a serialized report
  Look look_;
  Look hold_;
  EventLoop::Wait pulse_;
};

}  // namespace epitaph
