#include "handler/daemon/signals.h"

#include <sys/signalfd.h>

#include "handler/process/disposition.h"

namespace epitaph {
namespace {

// A fault of our own ends us even while its signal is blocked.
sigset_t all_signals() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

}  // namespace

InheritedSignals take_over_signals() {
  const sigset_t signals = all_signals();
  // While SIGCHLD is ignored, the kernel keeps no child's status.
  InheritedSignals inherited = {.on_child = set_disposition(SIGCHLD, SIG_DFL)};
  sigprocmask(SIG_BLOCK, &signals, &inherited.blocked);
  return inherited;
}

UniqueFd open_signal_queue() {
  const sigset_t signals = all_signals();
  return UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace epitaph
