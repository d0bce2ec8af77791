// Leaks a mebibyte every 20 ms, in the way that its argument names.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kMebibyte = 1 << 20 };

void* volatile kept;

static void* hold_thread(void* unused) {
  char frame[kMebibyte];
  kept = memset(frame, 1, sizeof frame);
  for (;;) pause();
  return unused;
}

__attribute__((noinline)) static void leak_once(const char* what) {
  if (strcmp(what, "small") == 0) {
    for (int n = 0; n < 1024; ++n) kept = memset(malloc(1024), 1, 1024);
  } else if (strcmp(what, "large") == 0) {
    kept = memset(malloc(kMebibyte), 1, kMebibyte);
  } else if (strcmp(what, "mmap") == 0) {
    kept = mmap(NULL, kMebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                -1, 0);
  } else {
    pthread_t thread;
    pthread_create(&thread, NULL, hold_thread, NULL);
  }
  usleep(20000);
  kept = NULL;
}

int main(int count, char** arguments) {
  if (count < 2) return 2;
  for (;;) leak_once(arguments[1]);
}
