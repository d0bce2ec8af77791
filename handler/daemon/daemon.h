#pragma once

#include <sys/resource.h>
#include <sys/signalfd.h>

#include <functional>
#include <list>
#include <map>

#include "handler/daemon/deaths.h"
#include "handler/daemon/descendants.h"
#include "handler/daemon/heartbeats.h"
#include "handler/daemon/oom_watch.h"
#include "handler/daemon/recovery.h"
#include "handler/daemon/session.h"

namespace epitaph {

// Holds the clients' connections and regions, starts workers and uploaders, and reaps every child.
// Its thread never traces, and leaves any read that can block to another.
class Daemon {
 public:
  struct Options {
    // Nobody waits for it, and it shares the fate of its clients' container.
    bool self_started = false;
    // It stays when it has no clients, so the uploader can log to its stderr. It takes clients of
    // any user, as any other does only if it is root's.
    bool resident = false;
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

  // For a SIGTERM that is meant for the child, whose client may not hear it. A child that does not
  // catch it could not wait for the verdict on a hang, so then `pass_on` waits for that.
  void child_told_to_stop(const std::function<void()>& pass_on);

  // Whether any process is left that could ask for a report.
  bool has_clients() const;

  void run_until(const std::function<bool()>& done);

  // Goes on for a moment while clients run or reports are unsent, for a sidecar that has been told
  // to stop. A client with SIGKILL on its way counts as dead, however long it takes to die.
  void linger();

  // Finishes the reports that are under way. If `last_chance`, nothing that we start will outlive
  // us, so it waits for one upload attempt too.
  void finish(bool last_chance);

  // After finish(), goes on in a fork, as if it had been self-started. Returns as fork does. The
  // parent has to end without destroying anything.
  pid_t fork_into_background();

 private:
  Session::Owner session_owner();
  void accept_all();
  void read_first_messages();
  void greet(Session& session);
  void take_over(Session& earlier, Session& later);
  void forget(Session& session, bool crashed);
  void for_each_client(const std::function<void(Client&)>& visit);
  size_t helper_count() const;
  size_t room_for_helpers() const;
  bool awaits_verdicts() const;
  bool is_busy() const;

  // What can wait until new clients have started.
  void prepare_soon();
  void prepare();
  void relabel(const Client& client, std::string_view vm_command);
  void watch_memory(const std::shared_ptr<Client>& client);
  void watch_kept_helper(const std::shared_ptr<Client>& client);
  void watch_service(const std::shared_ptr<Client>& client);
  void told_to_stop(Client& client);
  std::vector<Client*> clients_of_child() const;
  void hold_stop(const std::function<void()>& pass_on,
                 std::chrono::steady_clock::time_point deadline);
  void order_snapshot(SnapshotCall call);
  void make_pending_death(Session& session, size_t& lifelines);

  void read_signals();
  void reap();
  void reap_client(pid_t pid, int status);
  void note_filed();
  void upload();

  const HandlerSettings& settings_;
  Options options_;
  EventLoop loop_;
  Heartbeats heartbeats_;  // outlives every client
  Looks looks_{loop_};
  MemoryWatch::Owner watch_owner_;
  HangWatch::Owner hang_owner_;
  WorkerPool workers_;
  Inquiries inquiries_{loop_, workers_};
  OomWatch oom_watch_;
  Recovery recovery_;
  Deaths deaths_;
  Session::Owner session_owner_;
  Descendants::Owner descendants_owner_;
  rlim_t descriptor_limit_;
  std::list<Session> sessions_;  // in the order of their accept
  bool has_done_sessions_ = false;
  std::map<const Session*, std::unique_ptr<Descendants>> descendants_;
  std::list<std::unique_ptr<Descendants>> survivors_;  // of services that have ended
  std::shared_ptr<Client> child_;                      // until it says hello
  pid_t child_pid_ = 0;
  UniqueFd listener_;
  UniqueFd signals_;
  pid_t uploader_ = 0;
  bool upload_again_ = false;
  bool filed_any_ = false;
  std::string pending_death_problem_;  // the last one logged
  EventLoop::Wait connections_;
  EventLoop::Wait signal_wait_;
  EventLoop::Wait preparing_;
  EventLoop::Wait held_stop_;
};

}  // namespace epitaph
