// What each of the hooks of cpu/hook_list.h does. Most may be called from a signal handler, or in a
// vfork child. None changes what its caller sees.
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/safe/actions.h"
#include "client/safe/children.h"
#include "client/safe/ends.h"
#include "client/safe/exits.h"
#include "client/safe/fault.h"
#include "client/safe/free_log.h"
#include "client/safe/libc.h"
#include "client/safe/request.h"
#include "client/safe/reserved.h"
#include "client/safe/service.h"
#include "client/safe/stacks.h"
#include "client/safe/state_memory.h"
#include "client/safe/stops.h"
#include "client/safe/thread_state.h"
#include "client/setup/runtimes.h"
#include "client/setup/start.h"
#include "client/setup/threads.h"

namespace epitaph::client {
namespace {

// An argument that is only passed on. Each takes one register.
using Word = void*;

int as_int(const void* argument) { return static_cast<int>(address_of(argument)); }

int missing_function() {
  errno = ENOSYS;
  return -1;
}

int hooked_sigaction(int signal, const struct sigaction* action, struct sigaction* before) {
  return set_action(next<SetAction>(Hook::sigaction), signal, action, before);
}

template <Hook kHook>
sighandler_t hooked_signal(int signal, sighandler_t handler) {
  return set_handler(next<SetHandler>(kHook), signal, handler);
}

int hooked_sigignore(int signal) {
  const int result = next<int(int)>(Hook::sigignore)(signal);
  catch_signals(bit_of(signal) & kFatalSignals, Hooked::kYes);
  return result;
}

template <Hook kHook>
int hooked_sigmask(int how, const sigset_t* set, sigset_t* before) {
  return set_mask(next<SetMask>(kHook), how, set, before);
}

int hooked_sigaltstack(const stack_t* stack, stack_t* before) {
  return set_stack(next<decltype(sigaltstack)>(Hook::sigaltstack), stack, before);
}

int hooked_sigwait(const sigset_t* set, int* signal) {
  const int error = next<decltype(sigwait)>(Hook::sigwait)(set, signal);
  if (error == 0) hear_signal(*signal);
  return error;
}

template <Hook kHook>
int hooked_sigwaitinfo(Word set, Word info, Word timeout) {
  const int signal = next<int(Word, Word, Word)>(kHook)(set, info, timeout);
  hear_signal(signal);
  return signal;
}

int hooked_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*routine)(void*), void* argument) {
  return create_thread(next<CreateThread>(Hook::pthread_create), thread, attributes, routine,
                       argument);
}

template <Hook kHook>
int hooked_notification(Word source, sigevent* event, Word result) {
  sigevent copy;
  return next<int(Word, sigevent*, Word)>(kHook)(source, cover_notifications(event, copy), result);
}

pid_t hooked_fork() {
  // Or each child would look up what it calls, and pay for the pages that that reads.
  static bool has_forked;
  for (unsigned hook = 0; !has_forked && hook < kHooks; ++hook) next_function(Hook{hook});
  if (!has_forked) has_forked = true;
  const pid_t child = next<pid_t()>(Hook::fork)();
  if (child > 0) note_fork(child);
  return child;
}

// The status is the argument at `kStatus`.
template <Hook kHook, unsigned kStatus>
pid_t hooked_wait(Word a, Word b, Word c, Word d) {
  Word arguments[] = {a, b};
  int unwanted = 0;
  if (arguments[kStatus] == nullptr) arguments[kStatus] = &unwanted;
  announce_children();
  const pid_t child = next<pid_t(Word, Word, Word, Word)>(kHook)(arguments[0], arguments[1], c, d);
  if (child > 0) {
    const int status = *static_cast<int*>(arguments[kStatus]);
    note_reaped(child, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
  return child;
}

int hooked_waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  announce_children();
  const int result = next<decltype(waitid)>(Hook::waitid)(type, id, info, options);
  if (result == 0 && info != nullptr && info->si_pid > 0) {
    const bool killed = info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED;
    note_reaped(info->si_pid, killed ? info->si_status : 0);
  }
  return result;
}

template <Hook kHook>
int hooked_exec(Word a, Word b, Word c, Word d, Word e) {
  Word program = kHook == Hook::fexecve ? nullptr : kHook == Hook::execveat ? b : a;
  Word environment = kHook == Hook::execv || kHook == Hook::execvp ? static_cast<Word>(environ)
                     : kHook == Hook::execveat                     ? d
                                                                   : c;
  const Exec exec(static_cast<const char*>(program), static_cast<char**>(environment));
  return next<int(Word, Word, Word, Word, Word)>(kHook)(a, b, c, d, e);
}

// Takes a list where `kHook` takes an array.
template <Hook kHook>
int hooked_exec_of_list(Word path, ...) {
  va_list list;
  va_start(list, path);
  size_t count = 1;
  while (va_arg(list, char*) != nullptr) ++count;
  Word environment = kHook == Hook::execve ? va_arg(list, Word) : nullptr;
  va_end(list);
  auto** words = static_cast<char**>(__builtin_alloca(count * sizeof(char*)));
  va_start(list, path);
  for (size_t n = 0; n < count; ++n) words[n] = va_arg(list, char*);
  va_end(list);
  return hooked_exec<kHook>(path, static_cast<Word>(words), environment, nullptr, nullptr);
}

// Our memory is not to count against the program's limit.
int hooked_mlockall(int flags) {
  const int result = next<decltype(mlockall)>(Hook::mlockall)(flags);
  if (result != 0 || sandboxed) return result;
  sys(SYS_munlock, &reserved, sizeof reserved);
  sys(SYS_munlock, &free_log, sizeof free_log);
  if (mapped_state != nullptr) sys(SYS_munlock, mapped_state, sizeof *mapped_state);
  unlock_stacks();
  return 0;
}

// One of the two comes before a process gives itself a seccomp filter, also through libseccomp.
void before_prctl(int option) {
  if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) before_sandbox();
  has_filter |= option == PR_SET_SECCOMP && sandboxed;
}

void before_syscall(int number, const void* first) {
  if (number == kSeccomp) before_prctl(PR_SET_SECCOMP);
  if (number == SYS_exit_group) before_sudden_exit(as_int(first));
  if (number == SYS_prctl) before_prctl(as_int(first));
  if (number == SYS_rt_sigprocmask) reveal_blocked_faults();
  if (number == SYS_clone || number == kClone3) before_bare_fork();
#ifdef SYS_fork
  if (number == SYS_fork) before_bare_fork();
#endif
}

void before_jump(const void* buffer) {
  if (this_thread.undecided != nullptr) Undecided::before_jump(buffer);
  this_thread.in_abort = false;
}

// For the hooks that need nothing of the result. Their callers' stacks show no frame of ours.
void look_at_call(Hook hook, void* first, const void* second, uintptr_t caller) {
  switch (hook) {
    case Hook::sigset:
    case Hook::sigrelse:
      reveal_blocked_faults();
      return;
    case Hook::longjmp:
    case Hook::_longjmp:
    case Hook::siglongjmp:
    case Hook::__longjmp_chk:
    case Hook::setcontext:
      return before_jump(first);
    case Hook::vfork:
    case Hook::_Fork:
      announce_children();
      return before_bare_fork();
    case Hook::kill:
      return before_kill(as_int(first), as_int(second));
    case Hook::killpg:
      return before_kill(-as_int(first), as_int(second));
    case Hook::raise:
      return before_raise(as_int(first));
    case Hook::abort:
      this_thread.in_abort = true;
      this_thread.raises_abort = false;
      return note_abort_by_cxx_runtime(caller);
    case Hook::_exit:
    case Hook::_Exit:
      return before_exit(as_int(first));
    case Hook::quick_exit:
      return before_sudden_exit(as_int(first));
    case Hook::exit:
      // The destructor does the rest, once the program's own have run.
      if (as_int(first) != 0) Undecided::report_anywhere();
      return;
    case Hook::alarm:
      return before_alarm();
    case Hook::prctl:
      if (as_int(first) == PR_SET_PTRACER) own_ptracer = reinterpret_cast<long>(second);
      return before_prctl(as_int(first));
    case Hook::syscall:
      return before_syscall(as_int(first), second);
    case Hook::chroot:
      return before_chroot();
    default:
      return;
  }
}

// Null for a hook that needs none.
void* stand_in_for(Hook hook) {
#define EPITAPH_STAND_IN(name, ...) \
  case Hook::name:                  \
    return reinterpret_cast<void*>(__VA_ARGS__)
  switch (hook) {
    EPITAPH_STAND_IN(sigaction, hooked_sigaction);
    EPITAPH_STAND_IN(signal, hooked_signal<Hook::signal>);
    EPITAPH_STAND_IN(bsd_signal, hooked_signal<Hook::bsd_signal>);
    EPITAPH_STAND_IN(sysv_signal, hooked_signal<Hook::sysv_signal>);
    EPITAPH_STAND_IN(__sysv_signal, hooked_signal<Hook::__sysv_signal>);
    EPITAPH_STAND_IN(sigset, hooked_signal<Hook::sigset>);
    EPITAPH_STAND_IN(sigignore, hooked_sigignore);
    EPITAPH_STAND_IN(sigprocmask, hooked_sigmask<Hook::sigprocmask>);
    EPITAPH_STAND_IN(pthread_sigmask, hooked_sigmask<Hook::pthread_sigmask>);
    EPITAPH_STAND_IN(sigaltstack, hooked_sigaltstack);
    EPITAPH_STAND_IN(sigwait, hooked_sigwait);
    EPITAPH_STAND_IN(sigwaitinfo, hooked_sigwaitinfo<Hook::sigwaitinfo>);
    EPITAPH_STAND_IN(sigtimedwait, hooked_sigwaitinfo<Hook::sigtimedwait>);
    EPITAPH_STAND_IN(pthread_create, hooked_pthread_create);
    EPITAPH_STAND_IN(thrd_create, create_c11_thread);
    EPITAPH_STAND_IN(timer_create, hooked_notification<Hook::timer_create>);
    EPITAPH_STAND_IN(mq_notify, hooked_notification<Hook::mq_notify>);
    EPITAPH_STAND_IN(clone, clone_task);
    EPITAPH_STAND_IN(fork, hooked_fork);
    EPITAPH_STAND_IN(daemon, daemonize);
    EPITAPH_STAND_IN(wait, hooked_wait<Hook::wait, 0>);
    EPITAPH_STAND_IN(waitpid, hooked_wait<Hook::waitpid, 1>);
    EPITAPH_STAND_IN(wait3, hooked_wait<Hook::wait3, 0>);
    EPITAPH_STAND_IN(wait4, hooked_wait<Hook::wait4, 1>);
    EPITAPH_STAND_IN(waitid, hooked_waitid);
    EPITAPH_STAND_IN(execve, hooked_exec<Hook::execve>);
    EPITAPH_STAND_IN(execv, hooked_exec<Hook::execv>);
    EPITAPH_STAND_IN(execvp, hooked_exec<Hook::execvp>);
    EPITAPH_STAND_IN(execvpe, hooked_exec<Hook::execvpe>);
    EPITAPH_STAND_IN(fexecve, hooked_exec<Hook::fexecve>);
    EPITAPH_STAND_IN(execveat, hooked_exec<Hook::execveat>);
    EPITAPH_STAND_IN(execl, hooked_exec_of_list<Hook::execv>);
    EPITAPH_STAND_IN(execle, hooked_exec_of_list<Hook::execve>);
    EPITAPH_STAND_IN(execlp, hooked_exec_of_list<Hook::execvp>);
    EPITAPH_STAND_IN(mlockall, hooked_mlockall);
    default:
      return nullptr;
  }
#undef EPITAPH_STAND_IN
}

}  // namespace

extern "C" void* epitaph_before_call(void* first, const char* second, uintptr_t number,
                                     uintptr_t caller) {
  const Hook hook{static_cast<unsigned>(number)};
  void* real = next_function(hook);
  if (real == nullptr) return reinterpret_cast<void*>(missing_function);
  if (hook == Hook::__libc_start_main) before_main();
  if (!started) return real;

  const KeepErrno keep_errno;
  if (hook == Hook::dlsym) return before_dlsym(first, second, caller);
  look_at_call(hook, first, second, caller);
  if ((hook == Hook::exit || hook == Hook::_exit || hook == Hook::_Exit) &&
      is_bad_exit(as_int(first))) {
    return reinterpret_cast<void*>(hook == Hook::exit ? epitaph_exit : epitaph_exit_now);
  }
  void* stand_in = stand_in_for(hook);
  return stand_in != nullptr ? stand_in : real;
}

}  // namespace epitaph::client
