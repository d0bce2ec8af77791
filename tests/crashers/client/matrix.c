// A program with a crash handler of its own. It prints all that it can see of how that is run.
// Arguments: FAULT BEHAVIOUR FLAGS ORDER [CLIENT]. FLAGS has a letter for each of main()'s choices.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "victim.h"

static const char *fault, *behaviour, *flags;
static struct sigaction found;
static sigjmp_buf recovery;
static char own_stack[1 << 16];
static int entries;

static int is(const char* name) { return strcmp(behaviour, name) == 0; }
static int has(char flag) { return strchr(flags, flag) != NULL; }

static void say(const char* word, long number) {
  char line[64];
  if (write(STDOUT_FILENO, line, snprintf(line, sizeof line, "%s %lx\n", word, number)) < 0)
    _exit(99);
}

static long mask(void) {
  sigset_t set;
  long bits = 0;
  pthread_sigmask(SIG_BLOCK, NULL, &set);
  memcpy(&bits, &set, sizeof bits);
  return bits;
}

static void unblock(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  sigprocmask(SIG_UNBLOCK, &one, NULL);
}

// Far more than an alternate stack has.
NOINLINE static void use_much_stack(void) {
  volatile char room[1 << 19];
  for (size_t at = sizeof room; at > 0; at -= 1024) room[at - 1] = 1;
}

static void run_a_tool(void) {
  const pid_t child = fork();
  if (child == 0) _exit(execl("/bin/true", "true", (char*)NULL));
  waitpid(child, NULL, 0);
}

static void give_up(int number) {
  if (is("exits")) exit(70);
  if (is("exits_at_once")) _exit(70);
  if (is("execs")) execl("/bin/false", "false", (char*)NULL);
  if (is("aborts")) abort();
  if (is("faults")) *(volatile int*)16 = 1;
  if (is("kills_itself")) raise(SIGKILL);
  if (is("restores")) sigaction(number, &found, NULL);
  if (strncmp(behaviour, "resets", 6) == 0) signal(number, SIG_DFL);
  if (is("resets_unblocks_raises")) unblock(number);
  if (is("resets_kills")) kill(getpid(), number);
  if (is("resets_tgkills")) syscall(SYS_tgkill, getpid(), gettid(), number);
  if (is("restores") || strstr(behaviour, "raises")) raise(number);
  if (is("raises_resets")) signal(number, SIG_DFL);
}

static void handle(int number) {
  char here = 0;
  const int on_own_stack = &here >= own_stack && &here < own_stack + sizeof own_stack;
  if (++entries > 2) _exit(71);
  say("mask", mask());
  say("own stack", on_own_stack);
  if (!on_own_stack) use_much_stack();
  if (is("jumps")) siglongjmp(recovery, 1);
  if (is("resets_jumps")) signal(number, SIG_DFL), siglongjmp(recovery, 1);
  if (is("runs_a_tool")) run_a_tool(), _exit(70);
  // As Ruby does.
  if (is("chains") && found.sa_handler != SIG_DFL) found.sa_handler(number);
  if (is("chains")) abort();
  give_up(number);
}

static void handle_first(int number) {
  if (++entries > 3) _exit(72);
  say("first", number);
}

NOINLINE static void divide(void) {
  volatile int zero = 0;
#ifdef __x86_64__
  exit(entries / zero);  // NOLINT(clang-analyzer-core.DivideZero)
#else
  raise(SIGFPE + zero);
#endif
}

NOINLINE static void give_in(void) {
  if (entries >= 0) abort();
}

NOINLINE static void second_bug(void) { *nowhere = 2; }

static int number_of_fault(void) {
  return !strcmp(fault, "divide") ? SIGFPE : !strcmp(fault, "abort") ? SIGABRT : SIGSEGV;
}

static void* work(void* unused) {
  if (has('a')) sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
  if (sigsetjmp(recovery, has('j')) == 0) {
    if (!strcmp(fault, "null")) dereference_null();
    if (!strcmp(fault, "overflow")) recurse(0);
    if (!strcmp(fault, "divide")) divide();
    give_in();
  }
  say("recovered", mask());
  signal(SIGSEGV, SIG_DFL);
  second_bug();
  return unused;
}

static void install(void) {
  struct sigaction action = {.sa_handler = handle};
  if (has('2')) sigaction(number_of_fault(), &(struct sigaction){.sa_handler = handle_first}, NULL);
  action.sa_flags = (has('o') ? SA_ONSTACK : 0) | (has('n') ? SA_NODEFER : 0) |
                    (has('r') ? (int)SA_RESETHAND : 0);
  if (has('m')) sigfillset(&action.sa_mask);
  sigaction(number_of_fault(), &action, &found);
  say("found the default", found.sa_handler == SIG_DFL);
}

static void start_client(const char* path) {
  if (path) ((int (*)(void*))dlsym(dlopen(path, RTLD_NOW), "epitaph_start"))(NULL);
}

int main(int count, char** words) {
  if (count < 5) return 2;
  fault = words[1], behaviour = words[2], flags = words[3];
  const int earlier = strcmp(words[4], "earlier") == 0;
  if (earlier) install();
  start_client(words[5]);
  if (!earlier) install();
  struct sigaction told;
  sigaction(number_of_fault(), NULL, &told);
  say("told", told.sa_handler == handle ? told.sa_flags : 0);

  sigset_t all;
  sigfillset(&all);
  if (has('b')) pthread_sigmask(SIG_BLOCK, &all, NULL);
  if (has('t')) return pthread_join(start_thread(work, NULL), NULL);
  return work(NULL) != NULL;
}
