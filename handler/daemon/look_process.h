#pragma once

#include <functional>
#include <set>
#include <span>

#include "handler/daemon/event_loop.h"
#include "handler/process/fork.h"
#include "handler/process/packet.h"
#include "handler/worker/job.h"

namespace epitaph {

// What the looks at all clients share. It outlives them.
struct Looks {
  // So that the workers of one service cannot start hundreds at once.
  static constexpr size_t kMost = 8;

  EventLoop& loop;
  std::set<pid_t> pids;  // until the daemon has reaped them
};

// The daemon's side of a fork that reads a running client. It ends the fork when it is destroyed.
class LookProcess {
 public:
  explicit LookProcess(Looks& looks) : looks_(looks) {}
  ~LookProcess() { end(); }

  // `run` is given the fork's channel, on which the subject comes. `on_answer` is called whenever
  // there is something to receive.
  void start(const Subject& subject, const std::function<void(int channel)>& run,
             std::function<void()> on_answer);
  bool is_running() const { return fork_.pid != 0; }
  void end();

  template <typename Answer>
  Packet receive(Answer& answer) const {
    return receive_packet(fork_.channel.get(), {reinterpret_cast<char*>(&answer), sizeof answer},
                          false);
  }

 private:
  Looks& looks_;
  Fork fork_;
  EventLoop::Wait answer_;
};

}  // namespace epitaph
