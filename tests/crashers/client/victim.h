// What the client's victims share.
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, unused))

static int* volatile nowhere;

NOINLINE static void dereference_null(void) { *nowhere = 1; }

NOINLINE static int recurse(int depth) {
  volatile char frame[200];
  frame[0] = (char)depth;
  return recurse(depth + 1) + frame[0];
}

// Prints "ready PID", and returns when the test closes stdin.
NOINLINE static void wait_for_test(void) {
  char byte;
  dprintf(STDOUT_FILENO, "ready %d\n", getpid());
  while (read(STDIN_FILENO, &byte, 1) > 0) {
  }
}

NOINLINE static pthread_t start_thread(void* (*routine)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, routine, argument) != 0) abort();  // NOLINT(*-nullptr)
  return thread;
}

struct Situation {
  const char* name;
  void (*run)(void);
};
#define SITUATION(name) {#name, name}

// The list ends with an empty entry.
NOINLINE static int play(const struct Situation* situations, const char* name) {
  for (; name && situations->name; ++situations) {
    if (strcmp(situations->name, name) != 0) continue;
    situations->run();
    return 0;
  }
  fputs("no such situation\n", stderr);
  return 2;
}
