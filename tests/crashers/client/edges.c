// Healthy programs that lean on what the client touches, and ways to crash where it is hard to see.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>

#include "victim.h"

static char** arguments;

static void* idle(void* unused) {
  pause();
  return unused;
}

static long start_small_threads(long most) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  long started = 0;
  for (pthread_t thread; started < most && !pthread_create(&thread, &small, idle, NULL);) ++started;
  return started;
}

static long number_in(const char* path, int index) {
  char text[128] = {0};
  if (read(open(path, O_RDONLY), text, sizeof text - 1) <= 0) abort();
  char* at = text;
  while (index-- > 0) strtol(at, &at, 10);
  return strtol(at, NULL, 10);
}

static void threads_under_the_lock_limit(void) {
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) exit(1);
  printf("%ld\n", start_small_threads(1000));
}

static void resident_pages_when_locked(void) {
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0 || start_small_threads(200) != 200) exit(1);
  printf("%ld\n", number_in("/proc/self/statm", 1));
}

static void threads_under_the_mapping_limit(void) {
  const long pairs = (number_in("/proc/sys/vm/max_map_count", 0) - 6000) / 2;
  const long page = getpagesize();
  char* filler = mmap(NULL, pairs * 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long n = 0; n < pairs; ++n) mprotect(filler + n * 2 * page, page, PROT_READ);
  dprintf(STDOUT_FILENO, "%ld\n", start_small_threads(4000));
}

// As Redis does in its crash report.
static void reads_its_own_memory(void) {
  start_small_threads(10);
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[4400]; maps && fgets(line, sizeof line, maps);) {
    char* rest = NULL;
    const char* at = (char*)strtoul(line, &rest, 16);
    const char* end = (char*)strtoul(rest + 1, NULL, 16);
    for (; strstr(line, " rw-p ") && at < end; at += 4096) (void)*(const volatile char*)at;
  }
}

static void allow_only_exit(int by_prctl) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof *code, code};
  // Long enough for the handler to have made its record of this process.
  usleep(200000);
  if (by_prctl) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  } else {
    syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
  }
}

static void exits_in_a_sandbox(void) { allow_only_exit(1); }

static void exits_at_once_in_a_raw_sandbox(void) {
  allow_only_exit(0);
  _exit(3);
}

static void print_mask(const char* when) {
  sigset_t set;
  pthread_sigmask(SIG_BLOCK, NULL, &set);
  printf("%s:", when);
  for (int number = 1; number < 32; ++number) printf(" %d", sigismember(&set, number));
  puts("");
}

static void* printing_mask(void* when) {
  print_mask(when);
  return NULL;
}

// A fault's signal that somebody sends waits while it is blocked, and the next program inherits the
// mask and what is ignored.
static void blocks_and_ignores(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGSEGV);
  sigaddset(&set, SIGBUS);
  sigprocmask(SIG_BLOCK, &set, NULL);
  print_mask("blocked");
  pthread_join(start_thread(printing_mask, "thread"), NULL);
  kill(getpid(), SIGBUS);
  raise(SIGSEGV);
  for (int n = 0; n < 2; ++n) printf("waited for %d\n", sigwaitinfo(&set, NULL));
  signal(SIGFPE, SIG_IGN);
  signal(SIGABRT, SIG_IGN);
  raise(SIGFPE);
  raise(SIGABRT);
  fflush(stdout);
  unsetenv("LD_PRELOAD");
  execlp("grep", "grep", "^Sig[BI]", "/proc/self/status", (char*)NULL);
}

static void note_signal(int number) {
  volatile char room[1 << 20];
  for (size_t at = sizeof room; at > 0; at -= 1024) room[at - 1] = 1;
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("signal %d, stack flags %d\n", number, stack.ss_flags);
}

// With no alternate stack of its own, SA_ONSTACK leaves a handler on the thread's.
static void survives_its_own_signals(void) {
  const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_ONSTACK};
  const int numbers[] = {SIGUSR1, SIGABRT, SIGSEGV, SIGXCPU};
  for (size_t n = 0; n < sizeof numbers / sizeof *numbers; ++n) {
    sigaction(numbers[n], &action, NULL);
    raise(numbers[n]);
    pthread_kill(pthread_self(), numbers[n]);
    kill(getpid(), numbers[n]);
  }
}

static volatile char* guarded;
static volatile double scratch;

static void unguard(int number) {
  scratch = scratch * number + 1;
  mprotect((void*)guarded, 1, PROT_READ | PROT_WRITE);
}

// As a collector's write barrier does. The sum lives in a register across each fault.
static void resumes_after_faults(void) {
  guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = unguard}, NULL);
  double sum = 0;
  for (int n = 0; n < 1000; ++n) {
    mprotect((void*)guarded, 1, PROT_NONE);
    double term = n * 1.5;
    __asm__ __volatile__("" : "+g"(term));
    *guarded = 1;
    sum += term;
  }
  printf("%.1f\n", sum);
}

// A vfork child resets handlers in memory that it shares with its parent.
static void spawns_with_a_handler(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = note_signal}, NULL);
  const pid_t child = vfork();  // NOLINT(*-vfork,bugprone-unsafe-functions)
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);
    _exit(0);
  }
  waitpid(child, NULL, 0);
  raise(SIGSEGV);
}

static void waits_killably(void) {
  // NOLINTNEXTLINE(*-vfork,bugprone-unsafe-functions)
  if (vfork() == 0) wait_for_test(), _exit(0);
}

static int overflowing(void* unused) { return recurse(unused != NULL); }
static void overflowing_timer(union sigval unused) { recurse(unused.sival_int); }

static void overflows_on_a_c11_thread(void) {
  thrd_t thread;
  if (thrd_create(&thread, overflowing, NULL) == thrd_success) thrd_join(thread, NULL);
}

static void overflows_on_a_timers_thread(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                           .sigev_notify_function = overflowing_timer};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
  pause();
}

static void overflows_on_a_cloned_thread(void) {
  const size_t size = 1 << 20;
  char* stack = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack + size, size, PROT_READ | PROT_WRITE);
  clone(overflowing, stack + 2 * size, CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL);
  pause();
}

static void overflows_on_a_plugins_thread(void) {
  dlopen(arguments[2], RTLD_NOW);
  pause();
}

static void* faulting(void* unused) {
  usleep(100000);
  dereference_null();
  return unused;
}

static void faults_with_all_blocked(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const pthread_t thread = start_thread(faulting, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_join(thread, NULL);
}

static void fault_in_handler(int number) { faulting(&number); }

static void faults_in_a_handler_that_blocks_all(void) {
  struct sigaction action = {.sa_handler = fault_in_handler};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

static void faults_while_ignoring_all(void) {
  for (int number = 1; number < 32; ++number) signal(number, SIG_IGN);
  dereference_null();
}

static void faults_after_main_has_ended(void) {
  start_thread(faulting, NULL);
  pthread_exit(NULL);
}

int main(int count, char** words) {
  static const struct Situation kSituations[] = {SITUATION(threads_under_the_lock_limit),
                                                 SITUATION(resident_pages_when_locked),
                                                 SITUATION(threads_under_the_mapping_limit),
                                                 SITUATION(reads_its_own_memory),
                                                 SITUATION(exits_in_a_sandbox),
                                                 SITUATION(exits_at_once_in_a_raw_sandbox),
                                                 SITUATION(blocks_and_ignores),
                                                 SITUATION(survives_its_own_signals),
                                                 SITUATION(resumes_after_faults),
                                                 SITUATION(spawns_with_a_handler),
                                                 SITUATION(waits_killably),
                                                 SITUATION(overflows_on_a_c11_thread),
                                                 SITUATION(overflows_on_a_timers_thread),
                                                 SITUATION(overflows_on_a_cloned_thread),
                                                 SITUATION(overflows_on_a_plugins_thread),
                                                 SITUATION(faults_with_all_blocked),
                                                 SITUATION(faults_in_a_handler_that_blocks_all),
                                                 SITUATION(faults_while_ignoring_all),
                                                 SITUATION(faults_after_main_has_ended),
                                                 {0}};
  arguments = words;
  return play(kSituations, count > 1 ? words[1] : NULL);
}
