#include "client/safe/stopping.h"

#include "client/safe/actions.h"
#include "client/safe/process.h"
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

// As follow_fatal.
sighandler_t follow(int signal, sighandler_t before, sighandler_t now, int flags) {
  if (!is_caught_stop(signal)) return follow_fatal(signal, before, now);
  if (now == SIG_DFL) catch_if_default(signal);
  // The kernel will restore the default behind our back.
  if ((flags & SA_RESETHAND) != 0 && own_process()) promise_marks(false);
  return before == on_stop ? SIG_DFL : before;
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
  struct sigaction unwanted;
  if (before == nullptr) before = &unwanted;
  const int result = real_sigaction(signal, action, before);
  if (result != 0) return result;
  const sighandler_t told = follow(signal, before->sa_handler, handler, flags);
  if (told == SIG_DFL && told != before->sa_handler) *before = {};
  before->sa_handler = told;
  return 0;
}

sighandler_t hooked_signal(int signal, sighandler_t handler) {
  const sighandler_t before = real_signal(signal, handler);
  return before != SIG_ERR ? follow(signal, before, handler, 0) : before;
}

}  // namespace epitaph::client
