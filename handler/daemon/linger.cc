// When a pod's grace period ends, the kubelet sends SIGTERM to the sidecar and, up to a second
// later, SIGKILL to the application. It kills the sidecar after two seconds.
#include <csignal>

#include "handler/daemon/daemon.h"
#include "handler/daemon/process_table.h"
#include "handler/spool/spool.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kLingerTime = 1500ms;
constexpr auto kLookInterval = 20ms;

bool is_dying_of_kill(const Session& session) {
  using enum ClientLife::Stage;
  const ClientLife& life = session.life();
  return (life.is(kRunning) || life.is(kDetached) || life.is(kExeced)) &&
         has_pending_kill(session.client()->subject().descriptor(handoff::kProc)) == true;
}

bool has_unsent_reports(const HandlerSettings& settings) {
  const auto spool = Spool::open(settings.directory);
  return settings.spool.outbound && spool && !spool->list().empty();
}

}  // namespace

void Daemon::linger() {
  const Deadline end = Deadline::after(kLingerTime);
  while (!end.passed() && (has_clients() || is_busy() || has_unsent_reports(settings_))) {
    for (Session& session : sessions_) {
      if (is_dying_of_kill(session)) session.reaped(SIGKILL);
    }
    bool is_due = false;
    const auto timer = loop_.after(kLookInterval, [&] { is_due = true; });
    run_until([&] { return is_due; });
  }
}

}  // namespace epitaph
