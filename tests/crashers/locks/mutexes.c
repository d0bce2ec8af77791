// Threads that sleep on mutexes of each kind, and on things that are no mutexes.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t ledger, journal, again, timed_first, timed_second, abandoned, guard, outer;
pthread_mutex_t kinds[4];
pthread_mutex_t* on_heap;
static pthread_cond_t signalled, never;
static sem_t holding, go;

struct Task {
  const char* name;
  pthread_mutex_t* own;
  pthread_mutex_t* wanted;
  void (*then)(pthread_mutex_t*);
};

static void lock(pthread_mutex_t* mutex) {
  if (pthread_mutex_lock(mutex) != 0) abort();  // the line of the deadlock
}

static void lock_for_a_day(pthread_mutex_t* mutex) {
  pthread_mutex_timedlock(mutex, &(struct timespec){.tv_sec = time(NULL) + 86400});
}

static void rest(pthread_mutex_t* unused) {
  (void)unused;
  for (;;) pause();
}

static void idle(pthread_mutex_t* mutex) {
  lock(mutex);
  for (;;) pthread_cond_wait(&never, mutex);
}

static void lock_stream(pthread_mutex_t* unused) {
  (void)unused;
  flockfile(stderr);
}

static void* run(void* argument) {
  const struct Task* task = argument;
  prctl(PR_SET_NAME, task->name);
  if (task->own) lock(task->own);
  sem_post(&holding);
  sem_wait(&go);
  task->then(task->wanted);
  return NULL;
}

static void* await_signal(void* unused) {
  prctl(PR_SET_NAME, "woken");
  lock(&outer);
  lock(&guard);
  sem_post(&holding);
  for (;;) pthread_cond_wait(&signalled, &guard);
  return unused;
}

static void wake(pthread_mutex_t* mutex) {
  lock(&guard);
  pthread_cond_signal(&signalled);
  lock(mutex);
}

static void* abandon(void* mutex) {
  lock(mutex);
  return NULL;
}

static void make(pthread_mutex_t* mutex, int (*set)(pthread_mutexattr_t*, int), int value) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  set(&attributes, value);
  pthread_mutex_init(mutex, &attributes);
}

int main(void) {
  make(&kinds[0], pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
  make(&kinds[1], pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
  make(&kinds[2], pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
  make(&kinds[3], pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
  on_heap = calloc(1, sizeof *on_heap);
  sem_init(&holding, 0, 0);
  sem_init(&go, 0, 0);
  flockfile(stderr);

  pthread_t thread;
  pthread_create(&thread, NULL, abandon, &abandoned);
  pthread_join(thread, NULL);
  pthread_create(&thread, NULL, await_signal, NULL);
  sem_wait(&holding);

  static pthread_mutex_t unheld;
  struct Task tasks[] = {
      {"debit", &ledger, &journal, lock},
      {"credit", &journal, &ledger, lock},
      {"twice", &again, &again, lock},
      {"recursive", &kinds[0], &kinds[1], lock},
      {"checked", &kinds[1], &kinds[2], lock},
      {"robust", &kinds[2], &kinds[3], lock},
      {"inheriting", &kinds[3], &kinds[0], lock},
      {"timed", &timed_first, &timed_second, lock_for_a_day},
      {"untimed", &timed_second, &timed_first, lock},
      {"owner", on_heap, NULL, rest},
      {"queued", NULL, on_heap, lock},
      {"orphan", NULL, &abandoned, lock},
      {"waker", NULL, &outer, wake},
      {"idle", NULL, &unheld, idle},
      {"stream", NULL, NULL, lock_stream},
  };
  const size_t count = sizeof tasks / sizeof *tasks;
  for (size_t i = 0; i < count; i++) {
    pthread_create(&thread, NULL, run, &tasks[i]);
    sem_wait(&holding);
  }
  for (size_t i = 0; i < count; i++) sem_post(&go);
  puts("ready");
  fflush(stdout);
  return getchar();
}
