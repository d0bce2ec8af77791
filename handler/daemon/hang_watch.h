#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>

#include "handler/daemon/look_process.h"
#include "handler/watch/stalls.h"
#include "handler/worker/hang_check.h"

namespace epitaph {

class Client;
class Inquiries;

// Watches one service for proof that it is stuck, and has that reported once. After a SIGTERM it
// also keeps the service's stacks fresh, for the kill that may follow.
class HangWatch {
 public:
  // What all watches share. It outlives them.
  struct Owner {
    Looks& looks;
    Inquiries& inquiries;
    // is_stuck() has changed.
    std::function<void(Client&)> has_news;
  };

  HangWatch(const Owner& owner, Client& client);

  // Whether a hang has been proven, and has not been seen to end.
  bool is_stuck() const { return stuck_.has_value(); }

  // Whether a check or a report is under way, which the end of the process would cut short.
  bool is_busy() const { return is_reporting_ || check_.is_running(); }

  void told_to_stop();
  // For a process that has crashed or ended, and for a handler that is leaving.
  void stop();

 private:
  void check_later();
  void check_locks();
  void take_locks();
  void read_vitals();
  void judge(HangProof::Kind kind, const std::optional<HangProof>& proof);
  void judge_vitals();
  void let_client_end();
  void follow_shutdown(std::chrono::milliseconds delay);

  const Owner& owner_;
  Client& client_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<VitalAddresses> vitals_;
  Stalls stalls_;
  std::optional<HangProof::Kind> stuck_;
  std::set<HangProof::Kind> reported_;
  bool is_reporting_ = false;
  bool is_stopping_ = false;
  bool has_stopped_ = false;
  LookProcess check_;
  EventLoop::Wait next_check_;
  EventLoop::Wait next_vitals_;
  EventLoop::Wait next_stacks_;
};

}  // namespace epitaph
