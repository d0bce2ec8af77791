// The functions of libc that the client stands in front of, for C++ and for stubs.S.
// setup/hooks.cc says what each is for.
#pragma once

// clang-format off
#define EPITAPH_HOOKS(X)                                                                       \
  X(sigaction) X(signal) X(bsd_signal) X(sysv_signal) X(__sysv_signal) X(sigset) X(sigignore)  \
  X(sigprocmask) X(pthread_sigmask) X(sigrelse) X(sigaltstack)                                 \
  X(sigwait) X(sigwaitinfo) X(sigtimedwait)                                                    \
  X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk) X(setcontext)                          \
  X(pthread_create) X(thrd_create) X(timer_create) X(mq_notify) X(clone)                       \
  X(fork) X(vfork) X(_Fork) X(wait) X(waitpid) X(wait3) X(wait4) X(waitid)                     \
  X(kill) X(killpg) X(raise) X(alarm) X(abort) X(exit) X(_exit) X(_Exit) X(quick_exit)         \
  X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(execveat) X(execl) X(execle) X(execlp)  \
  X(daemon) X(dlsym) X(prctl) X(syscall) X(chroot) X(mlockall) X(__libc_start_main)
// clang-format on

#define EPITAPH_SIGNAL_STUBS 64
#define EPITAPH_STUB_BYTES 16
