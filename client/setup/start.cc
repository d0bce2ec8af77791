#include "client/setup/start.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "client/safe/actions.h"
#include "client/safe/crash.h"
#include "client/safe/fault.h"
#include "client/safe/link.h"
#include "client/safe/process.h"
#include "client/safe/region.h"
#include "client/safe/stopping.h"
#include "client/safe/vm.h"
#include "client/setup/hooks.h"
#include "client/setup/settings.h"
#include "client/setup/stacks.h"

extern "C" [[gnu::weak, gnu::visibility("default")]] const char* const*
__cxa_current_exception_type();

// glibc's pthread_atfork needs the start files, which the library does without.
#ifdef __GLIBC__
extern "C" int __register_atfork(void (*)(), void (*)(), void (*)(), void* library);
#define pthread_atfork(...) __register_atfork(__VA_ARGS__, nullptr)
#endif

namespace epitaph::client {
namespace {

constexpr uint32_t kLockWaitMs = 60'000;
constexpr int kRetrySidecarMs = 500;
constexpr int kRestartHandlerMs = 10'000;

bool started;
int last_error;

void explain(int error) {
  const bool sidecar = settings.socket != nullptr;
  const char* handler =
      settings.handler != nullptr ? settings.handler : "epitaph (set EPITAPH_HANDLER)";
  errno = error;
  dprintf(STDERR_FILENO, "epitaph: crashes are not recorded: cannot %s %s: %m%s\n",
          sidecar ? "yet reach" : "start", sidecar ? settings.socket : handler,
          error == EFBIG ? " (ulimit -f is under 5 MB)" : "");
}

// A thread would change a native program: it could no longer unshare a user namespace, or end by
// pthread_exit. A JVM has dozens anyway.
void* keep_connected(void*) {
  sys(SYS_prctl, PR_SET_NAME, "epitaph");
  for (;;) {
    while (link_state() == LinkState::kUp) watch_link(kRestartHandlerMs);
    {
      const LinkLock lock(kLockWaitMs);
      if (lock && !crash_reported() && link_state() != LinkState::kUp) attach(Spawn::kIfNeeded);
    }
    sleep_ms(settings.socket != nullptr ? kRetrySidecarMs : kRestartHandlerMs);
  }
}

void set_up() {
  prepare_stacks();
  abort_message = static_cast<char* const*>(dlsym(RTLD_DEFAULT, "__abort_msg"));
  current_exception = __cxa_current_exception_type;
  const bool sees_every_end = install_hooks();
  // A look-up that failed must not show in the application's next dlerror.
  dlerror();
  reinstall();
  pthread_atfork(copy_region_for_child, drop_region_for_child, start_child);
  // `epitaph run` gets the wait status. The kernel spares init any signal that it does not catch.
  if (sees_every_end && !under_run()) {
    if (current_pid() != 1) catch_stop_signals();
    promise_marks(true);
  }
  if (vm_present()) serve_vm();
}

[[gnu::destructor]] void at_exit() { before_ordinary_end(); }

}  // namespace

int start(const epitaph_options* options) {
  const KeepErrno keep_errno;
  settle_process();
  const LinkLock lock(kLockWaitMs);
  if (!lock) return EBUSY;
  const bool relabelled = read_settings(options != nullptr ? *options : epitaph_options{});
  if (!started) claim_process();
  int error = 0;
  if (relabelled || link_state() != LinkState::kUp) error = attach(Spawn::kIfNeeded);
  // The handler still watches the wake word.
  if (link_state() == LinkState::kLost) error = 0;
  if (error != 0 && error != last_error) explain(error);
  last_error = error;
  if (!started) set_up();
  started = true;
  return error;
}

int first_displaced() {
  for (const int signal : kFatalSignals) {
    if (started && displaced(signal)) return signal;
  }
  return 0;
}

void reinstall() {
  if (!own_process()) return;
  for (const int signal : kFatalSignals) catch_fatal(signal);
}

void serve_vm() {
  if (!own_process()) return;
  // The VM turns a request to stop into an exit.
  promise_marks(true);
  if (under_run() || (settings.socket == nullptr && link_state() != LinkState::kUp)) return;
  const BlockSignals blocked;
  pthread_t thread;
  real_pthread_create(&thread, nullptr, keep_connected, nullptr);
}

}  // namespace epitaph::client
