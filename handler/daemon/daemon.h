#pragma once

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <functional>
#include <list>

#include "handler/daemon/oom_watch.h"
#include "handler/daemon/session.h"
#include "handler/daemon/succession.h"

namespace epitaph {

// Holds the clients' connections and regions, starts workers and uploaders, and reaps every child.
// It has one thread, and never traces.
class Daemon {
 public:
  struct Options {
    // It was started by its client, and shares its fate.
    bool self_started = false;
    // It stays when it has no clients, so the uploader can log to its stderr.
    bool resident = false;
    // It takes clients of this uid and of root only.
    std::optional<uid_t> only_uid;
    // For each signal but SIGCHLD.
    std::function<void(const signalfd_siginfo&)> on_signal;
    // For each child that has ended or stopped, before the daemon looks at it.
    std::function<void(pid_t, int status)> on_child;
  };

  // take_over_signals() comes first. The settings outlive the Daemon.
  Daemon(const HandlerSettings& settings, Options options);

  void listen(UniqueFd listener);
  void adopt(UniqueFd connection);
  // Its death is recorded even if it never says hello.
  void watch_child(std::shared_ptr<Client> child);

  bool has_sessions() const { return !sessions_.empty(); }

  void run_until(const std::function<bool()>& done);

  // Finishes the reports that are under way. If `last_chance`, nothing that we start will outlive
  // us, so it waits for one upload attempt too.
  void finish(bool last_chance);

 private:
  // What can wait until new clients have started, and then what can wait until none comes.
  void settle_soon();
  void settle();
  void rest();
  void make_will(Session& session, size_t& lifelines);
  void accept_all();
  void read_all_sessions();
  void read_signals();
  void reap();
  void reap_client(pid_t pid, int status);
  void retire_earlier(const Session& session);
  void record_death(const std::shared_ptr<Client>& client, std::optional<int> wait_status);
  void note_filed();
  void upload();

  const HandlerSettings& settings_;
  Options options_;
  EventLoop loop_;
  WorkerPool workers_;
  OomWatch oom_watch_;
  Succession succession_;
  Session::Owner owner_;
  rlim_t descriptor_limit_;
  std::list<Session> sessions_;
  std::vector<const Session*> finished_;
  std::shared_ptr<Client> child_;
  pid_t child_pid_ = 0;
  UniqueFd listener_;
  UniqueFd signals_;
  pid_t uploader_ = 0;
  bool upload_again_ = false;
  bool filed_any_ = false;
  std::string will_problem_;  // the last one logged
  EventLoop::Wait connections_;
  EventLoop::Wait signal_wait_;
  EventLoop::Wait settling_;
  EventLoop::Wait resting_;
};

}  // namespace epitaph
