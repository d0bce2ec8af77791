// Prints the monotonic clock as main starts. With an argument, times that many threads' lives.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void* idle(void* unused) { return unused; }

int main(int count, char** words) {
  const long long start = now();
  for (long left = count > 1 ? strtol(words[1], NULL, 10) : 0; left > 0; --left) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle, NULL) != 0) return 1;
    pthread_join(thread, NULL);
  }
  printf("%lld\n", count > 1 ? now() - start : start);
}
