// Takes each argument as a step, prints "ready", and runs until its input ends.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t ledger, journal;
static pthread_barrier_t both;
static volatile sig_atomic_t stopping;
static int* volatile nowhere;

static void lock_both(pthread_mutex_t* first, pthread_mutex_t* second) {
  pthread_mutex_lock(first);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(second);
}

static void* post(void* unused) {
  lock_both(&ledger, &journal);
  abort();
  return unused;
}

static void* audit(void* unused) {
  lock_both(&journal, &ledger);
  abort();
  return unused;
}

static void deadlock(void) {
  pthread_t thread;
  pthread_barrier_init(&both, NULL, 2);
  pthread_create(&thread, NULL, post, NULL);
  pthread_create(&thread, NULL, audit, NULL);
}

static void note_stop(int signal) { stopping = signal; }

static void crash(void) { *nowhere = 1; }

__attribute__((noinline)) void give_up(void (*how)(int)) {
  how(3);
  abort();
}

__attribute__((noinline)) void flush_for_ever(void) {
  puts("stopping");
  for (;;) pause();
}

static void await_stop(const char* how) {
  sigset_t stop, none;
  sigemptyset(&none);
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, NULL);
  if (strcmp(how, "handle") == 0) signal(SIGTERM, note_stop);
  puts("ready");
  int number = 0;
  if (strcmp(how, "sigwait") == 0) sigwait(&stop, &number);
  while (number == 0 && !stopping) sigsuspend(&none);
}

int main(int count, char** steps) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int at = 1; at < count; ++at) {
    const char* step = steps[at];
    if (strcmp(step, "daemon") == 0 && (daemon(1, 1) != 0 || printf("pid %d\n", getpid()) < 0))
      abort();
    if (strcmp(step, "deadlock") == 0) deadlock();
    if (strcmp(step, "handle") == 0 || strcmp(step, "sigwait") == 0) await_stop(step);
    if (strcmp(step, "flush") == 0) flush_for_ever();
    if (strcmp(step, "crash-at-exit") == 0) atexit(crash);
    if (strcmp(step, "exit") == 0) give_up(exit);
    if (strcmp(step, "_exit") == 0) give_up(_exit);
    if (strcmp(step, "return") == 0) return 3;
  }
  puts("ready");
  while (getchar() != EOF) {
  }
  return 0;
}
