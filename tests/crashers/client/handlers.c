// A program with signal handlers and alternate stacks of its own, set before or after the client's.
#define _GNU_SOURCE
#include <epitaph/epitaph.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "victim.h"

static struct sigaction displaced;
static sigjmp_buf recovery;
static volatile char* guarded;

static void say(const char* line) { dprintf(STDOUT_FILENO, "%s\n", line); }

static void install(int number, void (*handler)(int, siginfo_t*, void*), int flags) {
  sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
            &displaced);
}

#define HANDLER(name)                                                                           \
  static void name(int number __attribute__((unused)), siginfo_t* info __attribute__((unused)), \
                   void* context __attribute__((unused)))

HANDLER(returning) { say("theirs"); }

HANDLER(reraising) {
  say("theirs");
  signal(number, SIG_DFL);
  raise(number);
}

HANDLER(aborting) {
  say("theirs");
  abort();
}

HANDLER(exiting) {
  say("theirs");
  _exit(70);
}

HANDLER(tracing) {
  void* frames[32];
  backtrace_symbols_fd(frames, backtrace(frames, 32), STDOUT_FILENO);
  _exit(70);
}

HANDLER(chaining) {
  say("theirs");
  displaced.sa_sigaction(number, info, context);
}

// As Python's faulthandler does.
HANDLER(restoring) {
  say("theirs");
  sigaction(number, &displaced, NULL);
  raise(number);
}

HANDLER(resetting) {
  say("theirs");
  signal(number, SIG_DFL);
}

HANDLER(leaving) { _exit(0); }
HANDLER(unguarding) { mprotect((void*)guarded, 1, PROT_READ | PROT_WRITE); }
HANDLER(jumping) { siglongjmp(recovery, 1); }

static void before(void (*handler)(int, siginfo_t*, void*), int flags) {
  install(SIGSEGV, handler, flags);
  epitaph_start(NULL);
  dereference_null();
}

static void earlier_reraises(void) { before(reraising, 0); }
static void earlier_aborts(void) { before(aborting, 0); }
static void earlier_exits(void) { before(exiting, 0); }
static void earlier_traces(void) { before(tracing, 0); }
static void earlier_runs_once(void) { before(returning, (int)SA_RESETHAND); }

static void earlier_sees_abort(void) {
  install(SIGABRT, returning, 0);
  epitaph_start(NULL);
  abort();
}

static void earlier_recovers(void) {
  guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  install(SIGSEGV, unguarding, 0);
  epitaph_start(NULL);
  *guarded = 1;
}

static void earlier_jumps_then_aborts(void) {
  install(SIGSEGV, jumping, 0);
  epitaph_start(NULL);
  if (sigsetjmp(recovery, 1) == 0) dereference_null();
  abort();
}

static void after(void (*handler)(int, siginfo_t*, void*), int reinstall) {
  epitaph_start(NULL);
  const int at_first = epitaph_displaced();
  install(SIGSEGV, handler, 0);
  const int then = epitaph_displaced();
  if (reinstall) epitaph_reinstall();
  dprintf(STDOUT_FILENO, "displaced %d %d %d\n", at_first, then, epitaph_displaced());
  dereference_null();
}

static void later_chains(void) { after(chaining, 0); }
static void later_chains_reinstalled(void) { after(chaining, 1); }
static void later_reraises_reinstalled(void) { after(reraising, 1); }

static void later(void (*handler)(int, siginfo_t*, void*), int flags) {
  epitaph_start(NULL);
  install(SIGSEGV, handler, flags);
  nowhere = (int*)0x1230;
  dereference_null();
}

static void later_restores(void) { later(restoring, 0); }
static void later_restores_unblocked(void) { later(restoring, SA_NODEFER | SA_ONSTACK); }
static void later_reraises(void) { later(reraising, 0); }
static void later_resets(void) { later(resetting, 0); }
static void later_aborts(void) { later(aborting, SA_ONSTACK); }

// It recovers from a fault by a jump, and later exits from another handler on the same stack.
static void later_recovers(void) {
  epitaph_start(NULL);
  install(SIGSEGV, jumping, SA_ONSTACK);
  if (sigsetjmp(recovery, 1) == 0) dereference_null();
  install(SIGSEGV, unguarding, 0);
  if (displaced.sa_sigaction == jumping) say("told of its own");
  install(SIGUSR1, leaving, SA_ONSTACK);
  raise(SIGUSR1);
}

// As Rust's runtime does: it handles overflows only where nobody else handles the signal.
static void overflows_like_rust(void) {
  epitaph_start(NULL);
  sigaltstack(&(stack_t){.ss_sp = malloc(8192), .ss_size = 8192}, NULL);
  sigaction(SIGSEGV, NULL, &displaced);
  if (displaced.sa_handler == SIG_DFL) install(SIGSEGV, aborting, SA_ONSTACK);
  recurse(0);
}

static void with_stack(size_t size) {
  stack_t stack = {.ss_sp = malloc(size), .ss_size = size};
  sigaltstack(&stack, NULL);
  epitaph_start(NULL);
  sigaltstack(NULL, &stack);
  if (stack.ss_size == size) say("told of its own");
  recurse(0);
}

static void big_stack(void) { with_stack(100000); }
static void small_stack(void) { with_stack(sysconf(_SC_MINSIGSTKSZ) + 1024); }

static void starts_again(void) {
  epitaph_start(NULL);
  wait_for_test();
  dprintf(STDOUT_FILENO, "again %d\n", epitaph_start(&(epitaph_options){.service = "cart"}));
  dereference_null();
}

int main(int count, char** words) {
  static const struct Situation kSituations[] = {SITUATION(earlier_reraises),
                                                 SITUATION(earlier_aborts),
                                                 SITUATION(earlier_exits),
                                                 SITUATION(earlier_traces),
                                                 SITUATION(earlier_runs_once),
                                                 SITUATION(earlier_sees_abort),
                                                 SITUATION(earlier_recovers),
                                                 SITUATION(earlier_jumps_then_aborts),
                                                 SITUATION(later_chains),
                                                 SITUATION(later_chains_reinstalled),
                                                 SITUATION(later_reraises_reinstalled),
                                                 SITUATION(later_restores),
                                                 SITUATION(later_restores_unblocked),
                                                 SITUATION(later_reraises),
                                                 SITUATION(later_resets),
                                                 SITUATION(later_aborts),
                                                 SITUATION(later_recovers),
                                                 SITUATION(overflows_like_rust),
                                                 SITUATION(big_stack),
                                                 SITUATION(small_stack),
                                                 SITUATION(starts_again),
                                                 {0}};
  return play(kSituations, count > 1 ? words[1] : NULL);
}
