// Stands still, or dies, in the way that its first argument names. It has no client in it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

static const char* argument;
static const char* second_argument;
static atomic_int parked_count;
static int* volatile nowhere;
static void (*volatile no_function)(void);
static volatile int forever = 1;

static void say(const char* line) {
  if (write(STDOUT_FILENO, line, strlen(line)) < 0) _exit(1);
}

FRAME void park(void) {
  ++parked_count;
  while (forever) pause();
}

FRAME void park_ready(void) {
  say("ready\n");
  park();
  STAY();
}

static inline __attribute__((always_inline)) void inlined_call(void (*last)(void)) {
  last();
  STAY();
}

FRAME void inner(void (*last)(void)) { inlined_call(last); }

// Its size is known only at run time, so its frame is found through the frame pointer.
FRAME void outer(void (*last)(void)) {
  volatile char room[forever + 40];
  room[0] = 0;
  inner(last);
  (void)room[0];
}

FRAME void* worker(void* name) {
  pthread_setname_np(pthread_self(), name);
  outer(park);
  return NULL;
}

static pthread_t start(void* (*body)(void*), void* value) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, value) != 0) _exit(1);
  return thread;
}

static void handle(int number, void (*handler)(int, siginfo_t*, void*)) {
  static char stack[1 << 17];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(number,
            &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
}

#define HANDLER(name)                                                                          \
  FRAME void name(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t* info, \
                  __attribute__((unused)) void* context)

HANDLER(parking_handler) {
  park_ready();
  STAY();
}
HANDLER(aborting_handler) { abort(); }
HANDLER(counting_handler) { say("signal\n"); }

FRAME void write_to_null(void) { *nowhere = 1; }

FRAME void call_null(void) {
  no_function();
  STAY();
}

FRAME void fault_and_park(void) {
  handle(SIGSEGV, parking_handler);
  write_to_null();
  STAY();
}

FRAME void call_null_and_park(void) {
  handle(SIGSEGV, parking_handler);
  call_null();
  STAY();
}

FRAME void fault_and_abort(void) {
  handle(SIGSEGV, aborting_handler);
  write_to_null();
  STAY();
}

FRAME void free_twice(void) {
  void* volatile block = malloc(24);
  free(block);
  free(block);
  STAY();
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME void recurse(long depth) {
  if (depth == 0) {
    park_ready();
  } else {
    recurse(depth - 1);
  }
  STAY();
}

FRAME void deep(void) { recurse(atol(argument)); }

FRAME void read_the_clock(void) {
  say("ready\n");
  for (struct timespec now; forever;) clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void smash_the_stack(void) {
  volatile char room[forever + 8];
  void* volatile* const frame = __builtin_frame_address(0);
  room[0] = 0;
  if (strcmp(argument, "cycle") == 0) {
    frame[0] = (void*)frame;
    frame[1] = &&again;
  } else {
    frame[0] = frame[1] = (void*)0x4141414141414141;
  }
  park_ready();
again:
  park();
  (void)room[0];
}

// The parent of a vfork waits uninterruptibly, here until its input ends.
FRAME void wait_in_vfork(void) {
  // NOLINTNEXTLINE(bugprone-unsafe-functions)
  if (vfork() == 0) {
    char byte;
    say("ready\n");
    _exit(read(STDIN_FILENO, &byte, 1) < 0);
  }
  say("resumed\n");
  park();
}

FRAME void end_main_thread(void) {
  say("ready\n");
  pthread_exit(NULL);
}

FRAME void* brief(void* value) { return value; }

FRAME void* churn(void* value) {
  while (forever) pthread_join(start(brief, NULL), NULL);
  return value;
}

FRAME void start_threads_forever(void) {
  start(churn, NULL);
  say("ready\n");
  churn(NULL);
}

FRAME void start_many_threads(void) {
  const int count = atoi(argument) + parked_count;
  for (int started = parked_count; started < count; ++started) start(worker, "many");
  while (parked_count < count) usleep(1000);
  park_ready();
}

FRAME void count_signals(void) {
  handle(SIGRTMIN + 1, counting_handler);
  park_ready();
}

FRAME void fill_memory(void) {
  const size_t size = (size_t)atol(argument) << 20;
  char* volatile block = malloc(size);
  memset(block, 1, size);
  write_to_null();
  STAY();
}

#ifndef STATIC
static void call_library(const char* path, void (*last)(void)) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) _exit(1);
  ((void (*)(void (*)(void)))dlsym(library, "library_entry"))(last);
  dlclose(library);
}

FRAME void park_in_library(void) { call_library(argument, park_ready); }
FRAME void fault_in_library(void) { call_library(argument, write_to_null); }

FRAME void nap(void) {
  usleep(300);
  STAY();
}

FRAME void through_first(void) {
  call_library(argument, nap);
  STAY();
}

FRAME void through_second(void) {
  call_library(second_argument, nap);
  STAY();
}

FRAME void swap_libraries_forever(void) {
  say("ready\n");
  while (forever) {
    through_first();
    through_second();
  }
}
#endif

#define MODE(function) {#function, function}

static const struct {
  const char* name;
  void (*function)(void);
} kModes[] = {
    MODE(park_ready),
    MODE(write_to_null),
    MODE(fault_and_park),
    MODE(call_null_and_park),
    MODE(fault_and_abort),
    MODE(free_twice),
    MODE(deep),
    MODE(read_the_clock),
    MODE(smash_the_stack),
    MODE(wait_in_vfork),
    MODE(end_main_thread),
    MODE(start_threads_forever),
    MODE(count_signals),
    MODE(start_many_threads),
    MODE(fill_memory),
    MODE(call_null),
#ifndef STATIC
    MODE(park_in_library),
    MODE(fault_in_library),
    MODE(swap_libraries_forever),
#endif
};

int main(int count, char** arguments) {
  argument = count > 2 ? arguments[2] : "";
  second_argument = count > 3 ? arguments[3] : "";
  start(worker, "worker-1");
  start(worker, "worker-\xe2\x82");  // cut within a character, as the kernel may do
  while (parked_count < 2) usleep(1000);
  for (size_t index = 0; count > 1 && index < sizeof kModes / sizeof *kModes; ++index) {
    if (strcmp(arguments[1], kModes[index].name) == 0) outer(kModes[index].function);
  }
  return 2;
}
