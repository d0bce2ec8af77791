// How every workload ends; crashes.py is the other side.
#pragma once

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static int* volatile nowhere;

static __attribute__((noinline)) void fault_when_told(void) {
  printf("ready %d\n", getpid());
  fflush(stdout);
  if (getchar() == EOF) _exit(0);
  usleep(2000);  // for the harness to start waiting
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
  fflush(stdout);
  *nowhere = 1;
}
