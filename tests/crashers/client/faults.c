// Ways to die, and not to, for a program that knows nothing of the client.
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "victim.h"

static char** arguments;

static void null(void) { dereference_null(); }
static void overflow(void) { recurse(0); }
static void aborts(void) { abort(); }
static void asserts(void) { assert(nowhere != NULL); }
static void traps(void) { __builtin_trap(); }
static void waits(void) { wait_for_test(); }

static void waits_then_null(void) {
  wait_for_test();
  dereference_null();
}

static void bus(void) {
  volatile char* empty = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  exit(*empty);
}

static void double_free(void) {
  void* volatile block = malloc(32);
  free(block);
  free(block);
}

static void* overflowing(void* unused) {
  recurse(0);
  return unused;
}

static void thread_overflow(void) { pthread_join(start_thread(overflowing, NULL), NULL); }

static void* overflowing_uncovered(void* unused) {
  syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
  return overflowing(unused);
}

static void uncovered_overflow(void) {
  pthread_join(start_thread(overflowing_uncovered, NULL), NULL);
}

static void* leaving(void* by_exit) {
  if (by_exit) pthread_exit(NULL);
  return NULL;
}

static long mapped_pages(void) {
  char text[64] = {0};
  const int fd = open("/proc/self/statm", O_RDONLY);
  if (read(fd, text, sizeof text - 1) <= 0) abort();
  close(fd);
  return strtol(text, NULL, 10);
}

static void many_threads(void) {
  long before = 0;
  for (int n = 0; n < 2000; ++n) {
    if (n == 100) before = mapped_pages();
    pthread_join(start_thread(leaving, n % 2 ? &before : NULL), NULL);
  }
  printf("grew %ld\n", mapped_pages() - before);
}

static void in_constructor(void) { dlopen(arguments[2], RTLD_NOW); }

static pthread_barrier_t both;

static void* crashing_with_other(void* unused) {
  pthread_barrier_wait(&both);
  wait_for_test();
  dereference_null();
  return unused;
}

static void together(void) {
  pthread_barrier_init(&both, NULL, 2);
  start_thread(crashing_with_other, NULL);
  crashing_with_other(NULL);
}

static void* crashing(void* unused) {
  dereference_null();
  return unused;
}

static void exit_during_crash(void) {
  wait_for_test();
  start_thread(crashing, NULL);
  while (access("crashed", F_OK) != 0) usleep(1000);
  exit(0);
}

static void no_descriptors(void) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128});
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
  dereference_null();
}

static void closes_descriptors(void) {
  closefrom(3);
  dereference_null();
}

static void reuses_descriptors(void) {
  const int file = open("mine", O_WRONLY | O_CREAT, 0600);
  for (int fd = 3; fd < 128; ++fd) dup2(file, fd);
  dereference_null();
}

static void next_descriptor(void) { printf("%d\n", open("/dev/null", O_RDONLY)); }

static void crash_in_child(pid_t child) {
  if (child == 0) dereference_null();
  int status = 0;
  waitpid(child, &status, 0);
  printf("child %d %d\n", child, WTERMSIG(status));
}

static void forks(void) { crash_in_child(fork()); }
static void clones(void) { crash_in_child(_Fork()); }

static void daemonizes(void) {
  if (daemon(1, 1) == 0) dereference_null();
}

static void execs(void) {
  unsetenv("LD_PRELOAD");
  execl("/bin/echo", "echo", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", (char*)NULL);
}

static void execs_with_environment(void) {
  execle("/usr/bin/env", "env", "-u", "A", "-u", "B", "-u", "C", (char*)NULL,
         (char*[]){"C=1", "D=2", NULL});
}

static void execs_from_path(void) {
  if (execlp("absent", "absent", (char*)NULL) == -1) printf("%s\n", strerror(errno));
  fflush(stdout);
  execlp("echo", "echo", "found", (char*)NULL);
}

static void execs_then_null(void) { execl(arguments[0], arguments[0], "null", (char*)NULL); }

static void leaves_stray_child(void) {
  unsetenv("LD_PRELOAD");
  const pid_t child = fork();
  if (child == 0) execl("/bin/sleep", "sleep", "600", (char*)NULL);
  printf("child %d\n", child);
}

static void undumpable(void) {
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  dereference_null();
}

// Prints what a program could notice of the client.
static void looks_around(void) {
  printf("children: %d\n", waitpid(-1, NULL, WNOHANG | __WALL) >= 0 || errno != ECHILD);
  printf("dlerror: %d\n", dlerror() != NULL);
  printf("next: %d\n", dlsym(RTLD_NEXT, "getpid") == (void*)getpid);
  struct sigaction action;
  sigaction(SIGINT, NULL, &action);
  printf("interrupt: %d %d\n", action.sa_handler == SIG_DFL, signal(SIGTERM, SIG_IGN) == SIG_DFL);
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  printf("blocked: %d\n", !sigisemptyset(&mask));
  next_descriptor();
}

static void exits_at_once(void) { _exit(7); }

static void tidy_up_and_stop(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void stops_politely(void) {
  signal(SIGTERM, tidy_up_and_stop);
  raise(SIGTERM);
}

int main(int count, char** words) {
  static const struct Situation kSituations[] = {SITUATION(null),
                                                 SITUATION(overflow),
                                                 SITUATION(aborts),
                                                 SITUATION(asserts),
                                                 SITUATION(traps),
                                                 SITUATION(waits),
                                                 SITUATION(waits_then_null),
                                                 SITUATION(bus),
                                                 SITUATION(double_free),
                                                 SITUATION(thread_overflow),
                                                 SITUATION(uncovered_overflow),
                                                 SITUATION(many_threads),
                                                 SITUATION(in_constructor),
                                                 SITUATION(together),
                                                 SITUATION(exit_during_crash),
                                                 SITUATION(no_descriptors),
                                                 SITUATION(closes_descriptors),
                                                 SITUATION(reuses_descriptors),
                                                 SITUATION(forks),
                                                 SITUATION(clones),
                                                 SITUATION(daemonizes),
                                                 SITUATION(execs),
                                                 SITUATION(execs_with_environment),
                                                 SITUATION(execs_from_path),
                                                 SITUATION(execs_then_null),
                                                 SITUATION(leaves_stray_child),
                                                 SITUATION(undumpable),
                                                 SITUATION(looks_around),
                                                 SITUATION(exits_at_once),
                                                 SITUATION(stops_politely),
                                                 {0}};
  arguments = words;
  return play(kSituations, count > 1 ? words[1] : NULL);
}
