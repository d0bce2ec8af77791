#include "handler/daemon/daemon.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <tuple>

#include "handler/daemon/process_table.h"
#include "handler/daemon/signals.h"
#include "handler/process/footprint.h"
#include "handler/process/log.h"
#include "handler/process/uploader.h"
#include "handler/spool/spool.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

// How long a handler that is leaving waits for HotSpot to finish an hs_err.
constexpr auto kErrorReporterTime = 10s;
// A process that ends sooner than this does not pay for a waiting worker, or for a will.
constexpr auto kStartUpTime = 20ms;
// An unread descriptor counts against the open files of every process of the sender's user, when
// it passes one of its own. Their limit may be 1,024.
constexpr size_t kMostLifelinesOfOurUser = 256;
constexpr auto kAcceptRetry = 100ms;
// Kept free, so that clients who connect cannot leave none for a worker.
constexpr rlim_t kReservedDescriptors = 96;

rlim_t raise_descriptor_limit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

bool is_allowed(int connection, std::optional<uid_t> only_uid) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return !only_uid || (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                       (peer.uid == *only_uid || peer.uid == 0));
}

}  // namespace

Daemon::Daemon(const HandlerSettings& settings, Options options)
    : settings_(settings),
      options_(std::move(options)),
      workers_(loop_, settings, [this] { note_filed(); }),
      oom_watch_(loop_),
      succession_(loop_, settings),
      owner_{.loop = loop_,
             .workers = workers_,
             .adopt = [this](UniqueFd connection) { adopt(std::move(connection)); },
             .greeted =
                 [this](Session& session) {
                   retire_earlier(session);
                   settle_soon();
                 },
             .lacks_will = [this] { settle_soon(); },
             .finished = [this](Session& session) { finished_.push_back(&session); },
             .dies_with =
                 [this](const Client& client) {
                   return client.pid() == 1 || (options_.self_started && in_container());
                 },
             .ended = [this](const auto& client, auto status) { record_death(client, status); }},
      descriptor_limit_(raise_descriptor_limit()) {
  settle_soon();
  signals_ = open_signal_queue();
  signal_wait_ = loop_.while_readable(signals_.get(), [this] { read_signals(); });
  if (settings_.spool.outbound) {
    if (const auto spool = Spool::open(settings_.directory); spool && !spool->list().empty())
      upload();
  }
}

void Daemon::settle_soon() {
  resting_.reset();
  if (!settling_) settling_ = loop_.after(kStartUpTime, [this] { settle(); });
}

void Daemon::settle() {
  settling_.reset();
  size_t lifelines = 0;
  bool child_greeted = false;
  for (Session& session : sessions_) {
    if (!session.client()) continue;
    child_greeted |= child_ && session.client()->sender_pid() == child_pid_;
    oom_watch_.add(session.client());
    make_will(session, lifelines);
  }
  if (child_) oom_watch_.add(child_);
  if (child_ && !child_greeted) std::ignore = child_->make_will(settings_, -1, true);
  if (workers_.jobs() == 0) workers_.prepare();
  resting_ = loop_.after(kStartUpTime, [this] { rest(); });
}

void Daemon::rest() {
  shed_program_pages();
  if (sessions_.empty() || !sessions_.back().client()) return;
  sessions_.back().read();
  if (const auto client = sessions_.back().client()) workers_.rehearse(client);
}

void Daemon::make_will(Session& session, size_t& lifelines) {
  const Client& client = *session.client();
  static const uid_t our_uid = geteuid();
  const bool our_user = client.subject().identity.uid == our_uid;
  if (our_user && our_uid != 0 && ++lifelines > kMostLifelinesOfOurUser) return;
  // A command that changes its user loses its parent-death signal.
  const bool bound =
      client.pid() != 0 && (getpid() == 1 || (client.pid() == child_pid_ && our_user));
  const auto made = session.make_will(settings_, bound);
  // Any other handler says nothing of its directory until it has a report to lose.
  if (!made && options_.resident && made.error().message != will_problem_) {
    will_problem_ = made.error().message;
    log_line(will_problem_ + "; a death while no handler runs will go unrecorded");
  }
}

void Daemon::watch_child(std::shared_ptr<Client> child) {
  child_pid_ = child->pid();
  child_ = std::move(child);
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
    if (is_allowed(connection.get(), options_.only_uid)) adopt(std::move(connection));
  }
}

void Daemon::adopt(UniqueFd connection) {
  // A session or a job needs a connection, the client's descriptors, and two for its cgroup.
  const rlim_t needed = (sessions_.size() + workers_.jobs() + 1) * (handoff::kDescriptorCount + 3);
  if (needed + kReservedDescriptors > descriptor_limit_) {
    return log_line(fmt::format("refused a client: the limit of {} open files allows {} of them",
                                descriptor_limit_, sessions_.size()));
  }
  const int on = 1;
  setsockopt(connection.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  sessions_.emplace_back(owner_, std::move(connection));
}

void Daemon::retire_earlier(const Session& session) {
  if (child_ && session.client()->sender_pid() == child_pid_) child_->withdraw_will();
  for (Session& earlier : sessions_) {
    if (&earlier != &session && earlier.client() != nullptr &&
        earlier.client()->same_process(*session.client())) {
      earlier.retire();
    }
  }
}

void Daemon::record_death(const std::shared_ptr<Client>& client, std::optional<int> wait_status) {
  if (child_ && child_->pid() == client->sender_pid()) {
    client->borrow_facts(*std::exchange(child_, nullptr));
  }
  if (wait_status && !WIFSIGNALED(*wait_status)) return;
  const MemoryFacts memory = client->memory();
  const Death death = client->region().death(wait_status, client->oom_kill_since_hello(memory));
  if (death == Death::kNone) return;
  if (death == Death::kOomKilled) {
    for (Session& session : sessions_) {
      if (session.client() != nullptr && session.client() != client) {
        session.client()->discount_oom_kill(*client, memory);
      }
    }
  }
  workers_.submit(
      client,
      {.death = death, .death_signal = wait_status ? WTERMSIG(*wait_status) : 0, .memory = memory});
}

void Daemon::read_signals() {
  signalfd_siginfo signal;
  while (read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo == SIGCHLD) {
      reap();
    } else {
      options_.on_signal(signal);
    }
  }
}

void Daemon::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (options_.on_child) options_.on_child(pid, status);
    if (WIFSTOPPED(status)) continue;
    workers_.reaped(pid, status);
    if (succession_.reaped(pid)) note_filed();
    if (pid == uploader_) {
      uploader_ = 0;
      if (upload_again_ || status == W_EXITCODE(kUploaderGaveUp, 0)) upload();
    }
    reap_client(pid, status);
  }
}

void Daemon::read_all_sessions() {
  accept_all();
  for (Session& session : sessions_) session.read();
}

void Daemon::reap_client(pid_t pid, int status) {
  const bool is_child = child_ && child_->pid() == pid;
  if (is_child) read_all_sessions();
  for (Session& session : sessions_) {
    if (session.client() != nullptr && session.client()->sender_pid() == pid)
      session.reaped(status);
  }
  if (is_child && child_) record_death(std::exchange(child_, nullptr), status);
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
    for (const Session* session : std::exchange(finished_, {})) {
      sessions_.remove_if([&](const Session& other) { return &other == session; });
    }
    if (done()) return;
    loop_.run_one();
  }
}

void Daemon::finish(bool last_chance) {
  workers_.wind_down();
  read_all_sessions();
  for (Session& session : sessions_) session.catch_up();
  const auto patience = loop_.after(kErrorReporterTime, [this] {
    for (Session& session : sessions_) session.retire();
  });
  run_until([this] {
    return workers_.jobs() == 0 && !succession_.busy() &&
           std::ranges::none_of(sessions_, &Session::awaits_status);
  });
  // The clients of any other handler end with it, or go on to another.
  for (const Session& session : sessions_) {
    if (options_.resident && session.client()) session.client()->leave_will();
  }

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
}

}  // namespace epitaph
