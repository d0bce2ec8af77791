#include "handler/daemon/daemon.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "handler/daemon/process_table.h"
#include "handler/daemon/signals.h"
#include "handler/process/log.h"
#include "handler/process/uploader.h"
#include "handler/spool/spool.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using Stage = ClientLife::Stage;

// How long a handler that is leaving waits for HotSpot to finish an hs_err.
constexpr auto kErrorReporterTime = 10s;
constexpr auto kAcceptRetry = 100ms;
// Kept free, so that clients who connect cannot leave none for a worker.
constexpr rlim_t kReservedDescriptors = 96;
// With its connection, its cgroup and its root for scans.
constexpr rlim_t kDescriptorsOfAClient = handoff::kDescriptorCount + 3;
constexpr rlim_t kDescriptorsOfAHelper = 3;

rlim_t raise_descriptor_limit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

// Root's clients may drop to any user.
bool is_our_user(int connection) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return geteuid() == 0 || (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                            (peer.uid == geteuid() || peer.uid == 0));
}

}  // namespace

Daemon::Daemon(const HandlerSettings& settings, Options options)
    : settings_(settings),
      options_(std::move(options)),
      heartbeats_(loop_, settings, options_.resident),
      watch_owner_{.looks = looks_,
                   .has_news =
                       [this](Client& client) {
                         client.update_pending_death(settings_);
                         if (workers_.jobs() > 0) workers_.dispatch();
                       },
                   .found_vm_command = std::bind_front(&Daemon::relabel, this)},
      hang_owner_{.looks = looks_,
                  .inquiries = inquiries_,
                  .has_news =
                      [this](Client& client) {
                        client.withdraw_pending_death();
                        prepare_soon();
                      }},
      workers_(loop_, settings, [this] { note_filed(); }),
      oom_watch_(loop_),
      recovery_(loop_, settings),
      deaths_(workers_, settings.records_exits,
              [this](const auto& visit) { for_each_client(visit); }),
      session_owner_(session_owner()),
      descendants_owner_{.loop = loop_,
                         .room = [this] { return room_for_helpers(); },
                         .found = [this](const auto& client) { watch_kept_helper(client); },
                         .killed =
                             [this](const auto& client, pid_t group, const HelperEnd& end) {
                               read_first_messages();
                               deaths_.helper_killed(client, group, end);
                             }},
      descriptor_limit_(raise_descriptor_limit()) {
  // Or each reading thread would reserve a heap of its own.
  mallopt(M_ARENA_MAX, 1);
  prepare_soon();
  signals_ = open_signal_queue();
  signal_wait_ = loop_.while_readable(signals_.get(), [this] { read_signals(); });
  if (settings_.spool.outbound) {
    if (const auto spool = Spool::open(settings_.directory); spool && !spool->list().empty())
      upload();
  }
}

Session::Owner Daemon::session_owner() {
  return {.loop = loop_,
          .workers = workers_,
          .inquiries = inquiries_,
          .adopt = [this](UniqueFd connection) { adopt(std::move(connection)); },
          .greeted = [this](Session& session) { greet(session); },
          .running =
              [this](Session& session) {
                const auto found = descendants_.find(&session);
                if (found == descendants_.end()) return;
                found->second->learn(*session.client());
                found->second->coverage = heartbeats_.watch(session.client()->subject());
                prepare_soon();
              },
          .has_children =
              [this](Session& session) {
                if (descendants_.contains(&session)) descendants_[&session]->look_soon();
              },
          .announces_kill = [this](pid_t target) { deaths_.note_announced_kill(target); },
          .orders_snapshot = [this](SnapshotCall call) { order_snapshot(std::move(call)); },
          .told_to_stop = [this](Client& client) { told_to_stop(client); },
          .admits = std::bind_front(&Deaths::admits, &deaths_),
          .dies_with =
              [this](const Client& client) {
                return client.pid() == 1 || (options_.self_started && in_container());
              },
          .ended =
              [this](Session& session, std::optional<int> wait_status) {
                // Its next program may have said hello, and its child may have crashed.
                read_first_messages();
                for (Session& other : sessions_) {
                  if (other.life().is(Stage::kCrashed)) deaths_.note_done(*other.client(), true);
                }
                if (session.client()) deaths_.service_ended(session.client(), wait_status);
              },
          .done = [this](Session& session, bool crashed) { forget(session, crashed); }};
}

void Daemon::watch_child(std::shared_ptr<Client> child) {
  child_pid_ = child->pid();
  child_ = std::move(child);
  child_->coverage = heartbeats_.watch(child_->subject());
}

// A JVM whose main class is in an @argfile has its hours under the name that its reports get.
void Daemon::relabel(const Client& client, std::string_view vm_command) {
  for (const auto& [session, kept] : descendants_) {
    if (session->client().get() != &client) continue;
    kept->coverage = heartbeats_.watch(client.subject(), vm_command);
  }
}

void Daemon::listen(UniqueFd listener) {
  listener_ = std::move(listener);
  connections_ = loop_.while_readable(listener_.get(), [this] { accept_all(); });
}

void Daemon::accept_all() {
  while (listener_) {
    UniqueFd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) {
      if (errno == EAGAIN) return;
      connections_ = loop_.after(kAcceptRetry, [this] { listen(std::move(listener_)); });
      return;
    }
    if (options_.resident || is_our_user(connection.get())) adopt(std::move(connection));
  }
}

void Daemon::adopt(UniqueFd connection) {
  const rlim_t needed = kReservedDescriptors + helper_count() * kDescriptorsOfAHelper +
                        (sessions_.size() + workers_.jobs() + 1) * kDescriptorsOfAClient;
  if (needed > descriptor_limit_) {
    return log_line(fmt::format("refused a client: the limit of {} open files allows {} of them",
                                descriptor_limit_, sessions_.size()));
  }
  const int on = 1;
  setsockopt(connection.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  sessions_.emplace_back(session_owner_, std::move(connection));
}

// Whatever a process sent before it ended is here by now, but maybe unread.
void Daemon::read_first_messages() {
  accept_all();
  for (Session& session : sessions_) {
    if (session.life().is(Stage::kConnected) || session.life().is(Stage::kRelaying)) session.read();
  }
}

// Hellos are read in any order. Of one process's, the one that was accepted last is the live one.
void Daemon::greet(Session& session) {
  const std::shared_ptr<Client> client = session.client();
  if (child_ && client->sender_pid() == child_pid_)
    client->inherit(*std::exchange(child_, nullptr));
  bool is_earlier = true;
  for (Session& other : sessions_) {
    if (&other == &session) is_earlier = false;
    if (&other == &session || !other.client() || !other.client()->same_process(*client)) continue;
    if (!is_earlier) return take_over(session, other);
    take_over(other, session);
  }
  // A JVM behind a script may have been taken for a helper, whose watch would file the same hang.
  for_each_client([&](Client& other) {
    if (other.hang_watch && other.role() == handoff::Role::kHelper &&
        other.origin == client->origin &&
        other.subject().facts.pid == client->subject().facts.pid) {
      other.hang_watch->stop();
    }
  });
  if (client->role() != handoff::Role::kHelper && !descendants_.contains(&session)) {
    descendants_[&session] = std::make_unique<Descendants>(descendants_owner_, *client);
  }
}

void Daemon::take_over(Session& earlier, Session& later) {
  later.client()->inherit(*earlier.client());
  if (auto kept = descendants_.extract(&earlier); kept && !descendants_.contains(&later)) {
    kept.mapped()->follow(*later.client());
    if (earlier.client()->region().has_announced_children()) kept.mapped()->look_soon();
    descendants_[&later] = std::move(kept.mapped());
  } else if (kept) {
    descendants_.insert(std::move(kept));
  }
  earlier.retire();
}

void Daemon::forget(Session& session, bool crashed) {
  has_done_sessions_ = true;
  if (session.client()) deaths_.note_done(*session.client(), crashed);
  if (auto kept = descendants_.extract(&session)) {
    survivors_.push_back(std::move(kept.mapped()));
    survivors_.back()->service_ended();
  }
}

void Daemon::for_each_client(const std::function<void(Client&)>& visit) {
  for (const Session& session : sessions_) {
    if (session.client()) visit(*session.client());
  }
  for (const auto& [session, kept] : descendants_) kept->for_each(visit);
  for (const auto& kept : survivors_) kept->for_each(visit);
}

size_t Daemon::helper_count() const {
  size_t count = 0;
  for (const auto& [session, kept] : descendants_) count += kept->size();
  for (const auto& kept : survivors_) count += kept->size();
  return count;
}

// Most descriptors stay for clients, whose crashes matter more.
size_t Daemon::room_for_helpers() const {
  const size_t most = descriptor_limit_ / 4 / kDescriptorsOfAHelper;
  return most - std::min(most, helper_count());
}

bool Daemon::has_clients() const {
  return !sessions_.empty() || std::ranges::any_of(survivors_, [](const auto& kept) {
    return kept->busy() || kept->has_clients();
  });
}

bool Daemon::awaits_verdicts() const {
  const auto awaits_verdict = [](const Session& session) {
    const ClientLife& life = session.life();
    return life.is(Stage::kGreeting) || life.is(Stage::kEnded);
  };
  return std::ranges::any_of(sessions_, awaits_verdict) ||
         std::ranges::any_of(survivors_, &Descendants::busy);
}

bool Daemon::is_busy() const {
  return workers_.jobs() > 0 || recovery_.busy() || deaths_.has_waiting_exits() ||
         awaits_verdicts();
}

void Daemon::read_signals() {
  signalfd_siginfo signal;
  while (read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo == SIGCHLD) {
      reap();
    } else {
      options_.on_signal(signal);
      // Now it overlaps the application's shutdown, and a kill at the end of that is no loss.
      if (signal.ssi_signo == SIGTERM) heartbeats_.leave(filed_any_);
    }
  }
}

void Daemon::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (options_.on_child) options_.on_child(pid, status);
    if (WIFSTOPPED(status)) continue;
    looks_.pids.erase(pid);
    workers_.reaped(pid, status);
    heartbeats_.reaped(pid, status);
    if (recovery_.reaped(pid)) note_filed();
    if (pid == uploader_) {
      uploader_ = 0;
      if (upload_again_ || status == W_EXITCODE(kUploaderGaveUp, 0)) upload();
    }
    reap_client(pid, status);
  }
}

void Daemon::reap_client(pid_t pid, int status) {
  if (pid == child_pid_) read_first_messages();
  for (Session& session : sessions_) {
    if (session.client() && session.client()->sender_pid() == pid) session.reaped(status);
  }
  if (pid != child_pid_) return;
  child_pid_ = 0;
  if (child_) deaths_.service_ended(std::exchange(child_, nullptr), status);
}

void Daemon::note_filed() {
  filed_any_ = true;
  upload();
}

void Daemon::upload() {
  upload_again_ = uploader_ != 0;
  if (!settings_.spool.outbound || upload_again_) return;
  const auto uploader = start_uploader(!options_.resident);
  if (!uploader) return log_line(uploader.error().message);
  uploader_ = *uploader;
}

void Daemon::run_until(const std::function<bool()>& done) {
  for (;;) {
    if (std::exchange(has_done_sessions_, false)) {
      sessions_.remove_if([](const Session& session) { return session.life().is(Stage::kDone); });
    }
    survivors_.remove_if([](const auto& kept) { return kept->is_over(); });
    if (deaths_.has_waiting_exits()) {
      for (Session& session : sessions_) session.catch_up();
      if (!awaits_verdicts()) deaths_.file_waiting_exits();
    }
    if (done()) return;
    loop_.run_one();
  }
}

void Daemon::finish(bool last_chance) {
  workers_.wind_down();
  read_first_messages();
  for (Session& session : sessions_) session.catch_up();
  bool is_late = false;
  const auto patience = loop_.after(kErrorReporterTime, [&] {
    is_late = true;
    for (Session& session : sessions_) {
      if (session.life().is(Stage::kCrashed)) session.retire();
    }
  });
  run_until([&] { return !is_busy() || (is_late && workers_.jobs() == 0); });
  heartbeats_.leave(filed_any_);
  // The clients of any other handler end with it, or go on with its fork.
  for (const Session& session : sessions_) {
    if (options_.resident && session.client()) session.client()->leave_pending_death(settings_);
  }
  // One that has not been reaped would be left to a PID 1 that may never do it.
  for (const pid_t look : looks_.pids) kill(look, SIGKILL);
  const std::set<pid_t> killed = looks_.pids;
  run_until([&] {
    return is_late ||
           std::ranges::none_of(killed, [&](pid_t look) { return looks_.pids.contains(look); });
  });

  // A resident's uploader writes to its stderr, and its successor will start another.
  if (options_.resident && uploader_ != 0 && kill(uploader_, SIGKILL) == 0) {
    waitpid(uploader_, nullptr, 0);
  }
  if (last_chance && settings_.spool.outbound && (filed_any_ || options_.resident)) {
    if (const auto spool = Spool::open(settings_.directory); spool && !spool->list().empty()) {
      upload_spool();
    }
  } else if (upload_again_) {
    uploader_ = 0;
    upload();
  }
  if (last_chance) run_until([&] { return !heartbeats_.is_leaving(); });
}

pid_t Daemon::fork_into_background() {
  workers_.dismiss_spare();
  const pid_t pid = loop_.fork();
  if (pid != 0) return pid;
  options_.self_started = true;
  uploader_ = 0;
  looks_.pids.clear();
  heartbeats_.resume();
  // So that clients name this process in PR_SET_PTRACER.
  ::listen(listener_.get(), handoff::kBacklog);
  return 0;
}

}  // namespace epitaph
