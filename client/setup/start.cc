#include "client/setup/start.h"

#include <elf.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "client/safe/actions.h"
#include "client/safe/crash.h"
#include "client/safe/ends.h"
#include "client/safe/exits.h"
#include "client/safe/exports.h"
#include "client/safe/fault.h"
#include "client/safe/libc.h"
#include "client/safe/reserved.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/stacks.h"
#include "client/safe/state_memory.h"
#include "client/safe/text.h"
#include "client/safe/vm.h"
#include "client/setup/runtimes.h"
#include "client/setup/threads.h"

extern "C" [[gnu::weak, gnu::visibility("default")]] const char* const*
__cxa_current_exception_type();

namespace epitaph::client {
namespace {

constexpr uint32_t kLockWaitMs = 60'000;
constexpr int kRetrySidecarMs = 500;
constexpr int kRestartHandlerMs = 10'000;

bool is_preloaded;
bool libc_has_started;
bool has_run_destructors;
// As they were at epitaph_start or epitaph_reinstall.
sighandler_t known_handlers[32];

// valgrind runs the program on a CPU of its own, and reports a crash itself.
bool is_under_valgrind(char** environment) {
  return contains(variable(environment, "LD_PRELOAD="), "vgpreload_core");
}

void register_fork_handlers() {
  using Half = void();
  // glibc has its pthread_atfork only as a static function, and musl lacks the other.
  void* found = find_in_libc("__register_atfork");
  if (found == nullptr) found = find_in_libc("pthread_atfork");
#ifndef EPITAPH_SHARED
  if (found == nullptr) found = reinterpret_cast<void*>(pthread_atfork);
#endif
  if (found == nullptr) return;
  reinterpret_cast<int (*)(Half*, Half*, Half*, void* library)>(found)(
      copy_state_for_child, drop_state_for_child, start_child, nullptr);
}

// A return from main passes no hook. musl lacks this function.
void await_exit_status() {
  static bool is_awaited;
  auto* on_exit = reinterpret_cast<int (*)(void (*)(int, void*), void*)>(find_in_libc("on_exit"));
  if (on_exit == nullptr || !compare_and_swap(is_awaited, false, true)) return;
  on_exit(
      [](int status, void*) {
        note_exit(status, nullptr);
        if (has_run_destructors) report_exit();
      },
      nullptr);
}

// All that a helper gets.
void set_up(const epitaph_options& options, char** environment) {
  // The environment of a set-user-ID program must not choose who reads its memory.
  read_settings(options, getauxval(AT_SECURE) == 0 ? environment : nullptr);
  if (const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN))) {
    Writer(settings.program).add(file_name_in(program));
  }
  abort_message = static_cast<char* const*>(find_in_libc("__abort_msg"));
  current_exception = __cxa_current_exception_type;
  // Go's runtime exits by a system call of its own.
  go_present = find_from(first_module(), "_cgo_topofstack") != nullptr;
  set_sees_every_end(has_hooks() && !go_present);
  register_fork_handlers();
  use_stack(reserved.first_alternate_stack);
  started = true;
}

void catch_crashes() {
  catch_signals(kFatalSignals, has_hooks() ? Hooked::kYes : Hooked::kNo);
  if (has_hooks()) hide_blocked_faults();
}

// setenv may be the program's own, as in bash, and not ready. Some programs look for the auxiliary
// vector behind the environment, so that comes along.
void export_origin() {
  size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  constexpr size_t kMostAuxiliary = 64;
  auto** copy = reinterpret_cast<const char**>(
      map_memory_at(nullptr, (count + 2) * sizeof(char*) + kMostAuxiliary * sizeof(Elf64_auxv_t)));
  if (copy == nullptr) return;
  for (size_t n = 0; n < count; ++n) copy[n] = environ[n];
  copy[count] = settings.new_origin;
  auto* auxiliary = reinterpret_cast<Elf64_auxv_t*>(copy + count + 2);
  for (uint64_t type = 1; type < kMostAuxiliary; ++type) {
    if (const uint64_t value = getauxval(type)) *auxiliary++ = {type, {value}};
  }
  environ = const_cast<char**>(copy);
}

void finish_preloaded_start() {
  const KeepErrno keep_errno;
  if (settings.new_origin != nullptr) export_origin();
  if (is_service()) await_exit_status();
  if (is_service() || find_from(first_module(), "JVM_handle_linux_signal") != nullptr) {
    look_at_new_modules();
  } else {
    // A sanitizer sets its handlers past the hooks.
    catch_signals(kFaultSignals, Hooked::kNo);
  }
}

// A thread would change a native program: it could no longer unshare a user namespace, or end by
// pthread_exit. A JVM has dozens anyway.
void* keep_connected(void*) {
  sys(SYS_prctl, PR_SET_NAME, "epitaph");
  for (;;) {
    while (service_link.state() == LinkState::kUp) service_link.watch(kRestartHandlerMs);
    {
      const LinkLock lock(kLockWaitMs);
      if (lock && !crash_reported() && service_link.state() != LinkState::kUp) {
        open_service_link(kRetrySidecarMs);
      }
    }
    sleep_ms(settings.socket != nullptr ? kRetrySidecarMs : kRestartHandlerMs);
  }
}

template <typename Visit>
void for_each_fatal_signal(Visit visit) {
  for (uint64_t rest = kFatalSignals & ~kLimitSignals; rest != 0; rest &= rest - 1) {
    visit(__builtin_ctzll(rest) + 1);
  }
}

void remember_handlers() {
  for_each_fatal_signal([](int signal) { known_handlers[signal] = handler_of(signal); });
}

[[gnu::destructor]] void at_exit() {
  has_run_destructors = true;
  before_exit();
}

}  // namespace

#ifdef EPITAPH_SHARED
// Or a program that was built with GCC's AddressSanitizer would refuse to start after us.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
#endif

void start_preloaded(char** environment) {
  const link_map* library = own_module();
  if (library == nullptr || is_under_valgrind(environment) ||
      !contains(variable(environment, "LD_PRELOAD="), file_name_in(library->l_name))) {
    return;
  }
  const KeepErrno keep_errno;
  is_preloaded = true;
  set_up({}, environment);
  catch_crashes();
  if (is_origin()) become_service();
  if (libc_has_started || !is_interposed()) finish_preloaded_start();
}

// musl comes here before any initializer, and glibc after those of the libraries.
void before_main() {
  libc_has_started = true;
  if (is_preloaded) finish_preloaded_start();
}

int start(const epitaph_options* given) {
  const KeepErrno keep_errno;
  const epitaph_options options = given != nullptr ? *given : epitaph_options{};
  if (is_under_valgrind(environ)) {
    say("crashes are not recorded under valgrind");
    return ENOTSUP;
  }
  bool relabelled = false;
  {
    // It keeps state() from connecting, too.
    const LinkLock lock(kLockWaitMs);
    if (!lock) return EBUSY;
    const bool first = !started;
    if (first) set_up(options, environ);
    relabelled = update_settings(options);
    state();
    if (first) {
      look_at_new_modules();
      catch_crashes();
    }
    static bool has_remembered;
    if (!has_remembered) remember_handlers();
    has_remembered = true;
  }
  const int error = become_service(relabelled);
  await_exit_status();
  if (vm_present()) serve_vm();
  return error;
}

int first_displaced() {
  int first = 0;
  for_each_fatal_signal([&](int signal) {
    const sighandler_t handler = started ? handler_of(signal) : SIG_DFL;
    const bool is_new =
        handler != SIG_DFL && handler != SIG_IGN && handler != known_handlers[signal];
    if (first == 0 && is_new && !is_vm_handler(signal, handler)) first = signal;
  });
  return first;
}

void reinstall() {
  if (!started) return;
  catch_signals(kFatalSignals, Hooked::kNo);
  remember_handlers();
}

void serve_vm() {
  static bool has_thread;
  // The VM turns a request to stop into an exit.
  set_sees_every_end(true);
  const int error = become_service();
  await_exit_status();
  const bool may_lose_handler = settings.socket != nullptr || error == 0;
  if (error == EBUSY || !may_lose_handler || service_link.peer().is_run ||
      !compare_and_swap(has_thread, false, true)) {
    return;
  }
  const BlockSignals blocked;
  pthread_t thread;
  next<CreateThread>(Hook::pthread_create)(&thread, nullptr, keep_connected, nullptr);
}

}  // namespace epitaph::client
