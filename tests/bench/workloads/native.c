// Parks threads and then faults. Arguments are NAME=VALUE:
//   threads, depth   how many, and how many frames deep
//   different        1 to give each thread a stack of its own, drawn from 256 functions
//   mappings         how many to add
//   libraries        a directory of 0.so, 1.so and so on; each thread calls through its own
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fault.h"

typedef void Level(unsigned seed, long depth);

static char** arguments;
static int different;
static int floor_fd;
static atomic_int parked;
static Level* const levels[256];

static const char* setting(const char* name, const char* otherwise) {
  const size_t length = strlen(name);
  for (char** word = arguments; *word; ++word) {
    if (strncmp(*word, name, length) == 0 && (*word)[length] == '=') return *word + length + 1;
  }
  return otherwise;
}

static inline __attribute__((always_inline)) void descend(unsigned seed, long depth) {
  if (depth <= 1) {
    ++parked;
    for (;;) pause();
  }
  seed = seed * 1103515245 + 12345;
  levels[different ? seed >> 24 : depth % 32](seed, depth - 1);
  __asm__ volatile("" ::: "memory");
}

#define FOUR(each, name) each(name##0) each(name##1) each(name##2) each(name##3)
#define SIXTEEN(each, name) \
  FOUR(each, name##0) FOUR(each, name##1) FOUR(each, name##2) FOUR(each, name##3)
#define SIXTY_FOUR(each, name) \
  SIXTEEN(each, name##0) SIXTEEN(each, name##1) SIXTEEN(each, name##2) SIXTEEN(each, name##3)
#define ALL(each)          \
  SIXTY_FOUR(each, level0) \
  SIXTY_FOUR(each, level1) SIXTY_FOUR(each, level2) SIXTY_FOUR(each, level3)
#define DEFINE(name) \
  static __attribute__((noipa)) void name(unsigned seed, long depth) { descend(seed, depth); }
#define LIST(name) name,

ALL(DEFINE)
static Level* const levels[256] = {ALL(LIST)};

static void* work(void* value) {
  const unsigned number = (uintptr_t)value;
  const long depth = atol(setting("depth", "32"));
  const char* libraries = setting("libraries", NULL);
  if (libraries) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%u.so", libraries, number);
    void (*through)(Level*, unsigned, long) = dlsym(dlopen(path, RTLD_NOW), "pass_through");
    through(levels[0], number, depth);
  }
  levels[0](number, depth);
  return NULL;
}

static void call_the_floor(int number) {
  if (write(floor_fd, &number, 1) != 1) _exit(1);
  for (;;) pause();
}

int main(int count, char** words) {
  arguments = words + (count > 0);
  different = atoi(setting("different", "0"));
  const char* floor = getenv("BENCH_FLOOR_FD");
  if (floor) {
    floor_fd = atoi(floor);
    signal(SIGSEGV, call_the_floor);
  }
  const int threads = atoi(setting("threads", "1"));
  for (uintptr_t number = 0; number < (uintptr_t)threads; ++number) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, (void*)number) != 0) return 1;
  }
  // Neighbours with the same protection would merge.
  for (int left = atoi(setting("mappings", "0")); left > 0; --left) {
    const int protection = left % 2 ? PROT_READ : PROT_READ | PROT_WRITE;
    if (mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return 1;
  }
  while (parked < threads) usleep(1000);
  fault_when_told();
}
