#pragma once

#include <functional>
#include <map>
#include <memory>

#include "handler/daemon/client.h"
#include "handler/daemon/client_life.h"
#include "handler/daemon/descendant_scan.h"
#include "handler/daemon/event_loop.h"
#include "schema/base/deadline.h"

namespace epitaph {

// The helpers that one service keeps: its workers, the program behind its script, the daemon that
// it leaves behind. They hold nothing and say nothing, so they are watched from outside, and for as
// long as any of them lives.
class Descendants {
 public:
  struct Owner {
    EventLoop& loop;
    std::function<size_t()> room;  // for how many more there are descriptors
    std::function<void(const std::shared_ptr<Client>&)> found;
    // For one that a signal has ended. The HelperEnd lacks what only the daemon knows.
    std::function<void(const std::shared_ptr<Client>&, pid_t group, HelperEnd)> killed;
  };

  Descendants(const Owner& owner, Client& service);

  // The service has connected anew, maybe as another program.
  void follow(Client& service);
  void learn(const Client& service);

  void look_soon();
  void service_ended();

  // It is about to know more.
  bool busy() const { return scanning_ || is_urgent_; }
  // Whether one of them could yet connect.
  bool has_clients() const;
  bool is_over() const { return has_ended_ && !busy() && helpers_.empty(); }
  size_t size() const { return helpers_.size(); }
  // The fork that has gone on in the place of the service, if there is one.
  Client* eldest_daemon() const;
  void for_each(const std::function<void(Client&)>& visit) const;

  // Keeps the service and all its helpers counted in heartbeats, as one process.
  std::shared_ptr<void> coverage;

 private:
  struct Helper {
    Descendant descendant;
    std::shared_ptr<Client> client;
    std::optional<int> wait_status;
    int parents_signal = 0;
    bool was_missing = false;
    EventLoop::Wait end;
  };

  void look_in(std::chrono::milliseconds delay);
  void look();
  bool read_rings();
  bool forget_the_dead(const ScanResult& result);
  void take(ScanResult result);
  void watch(pid_t pid, Helper& helper, ScanResult::Found& found);
  void judge(const Helper& helper) const;

  const Owner& owner_;
  ScanRequest request_;  // without what is known
  bool shares_our_pids_;
  Subject::Identity identity_;
  std::string service_label_;
  std::string release_label_;
  std::vector<std::shared_ptr<SharedRegion>> regions_;
  std::map<pid_t, Helper> helpers_;
  bool has_ended_ = false;
  bool is_urgent_ = false;
  int urgent_looks_ = 0;
  std::chrono::milliseconds interval_{};
  std::chrono::milliseconds least_interval_{};
  std::optional<Deadline> next_look_;
  EventLoop::Wait timer_;
  EventLoop::Wait scanning_;
};

}  // namespace epitaph
