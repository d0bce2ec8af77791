// What the daemon does for a service while that runs: its watches, snapshots and pending death.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "handler/daemon/daemon.h"
#include "handler/daemon/process_table.h"
#include "handler/process/log.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using Stage = ClientLife::Stage;

// A process that ends sooner than this does not pay for a waiting worker, or for a pending death.
constexpr auto kStartUpTime = 20ms;
// An unread descriptor counts against the open files of every process of the sender's user, when
// it passes one of its own. Their limit may be 1,024.
constexpr size_t kMostLifelinesOfOurUser = 256;
// Two readings of a cycle, and its report.
constexpr auto kLongestHeldStop = 2s;

}  // namespace

void Daemon::prepare_soon() {
  if (!preparing_) preparing_ = loop_.after(kStartUpTime, [this] { prepare(); });
}

void Daemon::prepare() {
  preparing_.reset();
  size_t lifelines = 0;
  for (Session& session : sessions_) {
    if (!session.client() || session.life().is(Stage::kGreeting)) continue;
    watch_service(session.client());
    make_pending_death(session, lifelines);
  }
  if (child_) {
    watch_service(child_);
    std::ignore = child_->make_pending_death(settings_, -1, true);
  }
  if (workers_.jobs() == 0) workers_.prepare();
}

void Daemon::watch_memory(const std::shared_ptr<Client>& client) {
  oom_watch_.add(client);
  if (!client->memory_watch)
    client->memory_watch = std::make_unique<MemoryWatch>(watch_owner_, *client);
}

// Such as a program that has become a daemon, or that a script runs without exec.
void Daemon::watch_kept_helper(const std::shared_ptr<Client>& client) {
  watch_memory(client);
  if (!client->hang_watch) client->hang_watch = std::make_unique<HangWatch>(hang_owner_, *client);
}

void Daemon::watch_service(const std::shared_ptr<Client>& client) {
  watch_memory(client);
  if (client->hang_watch || client->role() == handoff::Role::kHelper) return;
  client->hang_watch = std::make_unique<HangWatch>(hang_owner_, *client);
  const Subject& subject = client->subject();
  if (const auto& region = client->shared_region()) {
    region->set_labels(subject.service.empty() ? settings_.service : subject.service,
                       subject.release.empty() ? settings_.release : subject.release);
  }
}

void Daemon::told_to_stop(Client& client) {
  watch_service(client.shared_from_this());
  if (client.stop_time_us != 0 || !client.hang_watch) return;
  client.stop_time_us = std::chrono::system_clock::now().time_since_epoch() / 1us;
  client.hang_watch->told_to_stop();
}

std::vector<Client*> Daemon::clients_of_child() const {
  std::vector<Client*> clients;
  if (child_) clients.push_back(child_.get());
  for (const Session& session : sessions_) {
    if (session.client() && session.client()->sender_pid() == child_pid_ && child_pid_ != 0) {
      clients.push_back(session.client().get());
    }
  }
  return clients;
}

void Daemon::child_told_to_stop(const std::function<void()>& pass_on) {
  const bool holds = !held_stop_ && !catches_signal(open_proc_directory(child_pid_).get(), SIGTERM);
  if (!holds) pass_on();
  read_first_messages();
  for (Client* client : clients_of_child()) told_to_stop(*client);
  if (holds) hold_stop(pass_on, std::chrono::steady_clock::now() + kLongestHeldStop);
}

void Daemon::hold_stop(const std::function<void()>& pass_on,
                       std::chrono::steady_clock::time_point deadline) {
  const bool is_busy = std::ranges::any_of(clients_of_child(), [](const Client* client) {
    return client->hang_watch && client->hang_watch->is_busy();
  });
  if (is_busy && std::chrono::steady_clock::now() < deadline) {
    held_stop_ = loop_.after(1ms, [=, this] { hold_stop(pass_on, deadline); });
  } else {
    pass_on();
    held_stop_.reset();
  }
}

void Daemon::order_snapshot(SnapshotCall call) {
  std::vector<Client*> services;
  if (child_) services.push_back(child_.get());
  for (const Session& session : sessions_) {
    const ClientLife& life = session.life();
    if ((life.is(Stage::kRunning) || life.is(Stage::kDetached)) &&
        session.client()->role() != handoff::Role::kHelper) {
      services.push_back(session.client().get());
    }
  }
  for (const auto& kept : survivors_) {
    if (Client* daemon = kept->eldest_daemon()) services.push_back(daemon);
  }
  fill_snapshot_order(std::move(call), services, settings_, inquiries_);
}

void Daemon::make_pending_death(Session& session, size_t& lifelines) {
  const Client& client = *session.client();
  static const uid_t our_uid = geteuid();
  const bool our_user = client.subject().identity.uid == our_uid;
  if (our_user && our_uid != 0 && ++lifelines > kMostLifelinesOfOurUser) return;
  // A command that changes its user loses its parent-death signal.
  const bool bound =
      client.pid() != 0 && (getpid() == 1 || (client.pid() == child_pid_ && our_user));
  const auto made = session.make_pending_death(settings_, bound);
  // Any other handler says nothing of its directory until it has a report to lose.
  if (!made && options_.resident && made.error().message != pending_death_problem_) {
    pending_death_problem_ = made.error().message;
    log_line(pending_death_problem_ + "; a death while no handler runs will go unrecorded");
  }
}

}  // namespace epitaph
