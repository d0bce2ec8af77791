#include "handler/daemon/serve.h"

#include <csignal>
#include <cstdlib>

#include "handler/daemon/daemon.h"
#include "handler/daemon/listener.h"
#include "handler/daemon/signals.h"
#include "handler/daemon/unsent_log.h"
#include "handler/process/log.h"
#include "handler/spool/spool.h"

namespace epitaph {
namespace {

bool asks_to_stop(const signalfd_siginfo& signal) {
  return signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT || signal.ssi_signo == SIGQUIT;
}

Result<UniqueFd> open_listener(const HandlerSettings& settings, const std::string& socket) {
  const auto spool = Spool::open(settings.directory);
  if (!spool) return spool.error();
  if (access(spool->path().c_str(), W_OK) != 0) {
    return system_failure("cannot write to {}", spool->path());
  }
  auto activated = activated_listener();
  if (!activated || *activated) return activated;
  if (socket.empty()) return failure("name the socket, with --socket PATH or EPITAPH_SOCKET");
  return listen_on(socket);
}

}  // namespace

int serve_socket(HandlerSettings settings, const std::string& socket) {
  take_over_signals();
  auto listener = open_listener(settings, socket);
  if (!listener) {
    log_line(listener.error().message);
    return 1;
  }
  settings.announce = true;
  bool stopping = false;
  Daemon daemon(settings, {.resident = true, .on_signal = [&](const auto& signal) {
                             stopping |= asks_to_stop(signal);
                           }});
  daemon.listen(std::move(*listener));
  const char* server = settings.spool.outbound ? std::getenv("EPITAPH_SERVER") : nullptr;
  log_line(fmt::format("listening on {}; reports go to {}/spool{}{}",
                       std::getenv("LISTEN_PID") != nullptr ? "the socket from systemd" : socket,
                       settings.directory, server ? ", and from there to " : "",
                       server ? server : ""));
  daemon.run_until([&] { return stopping; });
  daemon.linger();
  // Also before the last attempt, which a kubelet does not wait for.
  UnsentLog unsent(settings.directory);
  if (settings.spool.outbound) unsent.write();
  daemon.finish(true);
  if (settings.spool.outbound) unsent.write();
  return 0;
}

int serve_connection(const HandlerSettings& settings, int connection) {
  take_over_signals();
  log_to_file(settings.directory);
  UniqueFd listener = inherited_listener();
  // A unit that is stopping signals the application and us at once. We stay for as long as the
  // application does, since it may yet crash, and then know that our uploader will not last.
  bool stopping = false;
  Daemon daemon(settings, {.self_started = true, .on_signal = [&](const auto& signal) {
                             stopping |= asks_to_stop(signal);
                           }});
  daemon.adopt(UniqueFd(connection));
  daemon.listen(std::move(listener));
  daemon.run_until([&] { return !daemon.has_clients(); });
  daemon.finish(stopping);
  return 0;
}

}  // namespace epitaph
