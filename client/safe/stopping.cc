#include "client/safe/stopping.h"

#include "client/safe/process.h"
#include "client/safe/signals.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr int kStopSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};

bool catching;

void on_stop(int signal) {
  // Called by a handler that chains, which would have called nothing without us.
  if (handler_of(signal) != on_stop) return;
  mark_ordinary_end();
  set_default_action(signal);
  sys(SYS_tkill, current_tid(), signal);
}

void catch_if_default(int signal) {
  if (handler_of(signal) != SIG_DFL) return;
  struct sigaction action{};
  action.sa_handler = on_stop;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  libc_sigaction(signal, &action, nullptr);
}

bool is_caught_stop(int signal) {
  for (const int stop : kStopSignals) {
    if (stop == signal) return catching;
  }
  return false;
}

void after_change(int signal, sighandler_t handler, int flags) {
  if (handler == SIG_DFL && is_fatal(signal)) report_undecided();
  if (!is_caught_stop(signal)) return;
  if (handler == SIG_DFL) catch_if_default(signal);
  // The kernel will restore the default behind our back.
  if ((flags & SA_RESETHAND) != 0 && own_process()) promise_marks(false);
}

}  // namespace

int (*real_sigaction)(int, const struct sigaction*, struct sigaction*);
sighandler_t (*real_signal)(int, sighandler_t);

void catch_stop_signals() {
  catching = true;
  for (const int signal : kStopSignals) catch_if_default(signal);
}

int hooked_sigaction(int signal, const struct sigaction* action, struct sigaction* before) {
  // The two may be the same.
  const sighandler_t handler = action != nullptr ? action->sa_handler : SIG_ERR;
  const int flags = action != nullptr ? action->sa_flags : 0;
  const int result = real_sigaction(signal, action, before);
  if (result != 0) return result;
  if (before != nullptr && before->sa_handler == on_stop) *before = {};
  after_change(signal, handler, flags);
  return 0;
}

sighandler_t hooked_signal(int signal, sighandler_t handler) {
  const sighandler_t before = real_signal(signal, handler);
  if (before != SIG_ERR) after_change(signal, handler, 0);
  return before == on_stop ? SIG_DFL : before;
}

}  // namespace epitaph::client
