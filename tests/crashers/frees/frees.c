// Gives memory back in one of many ways, on a thread of its own, and then uses it.
// Usage: frees_native SCENARIO [LIBRARY]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))
// Prints the line, for the test to compare.
#define CULPRIT(call) (dprintf(1, "line %d\n", __LINE__), call)

enum { kSize = 1 << 20 };

static char* memory;
static void* library;
static void (*deed)(void);

static char* map(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static char* map_file(void) {
  const int file = open("segment.idx", O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, 3 * kSize) != 0) exit(2);
  return mmap(NULL, 3 * kSize, PROT_READ, MAP_SHARED, file, 0);
}

static void map_again(int protection) {
  if (mmap(memory, kSize, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != memory)
    exit(2);
}

APART static void unmap(void) { CULPRIT(munmap(memory, kSize)); }
APART static void unmap_all(void) { CULPRIT(munmap(memory, 3 * kSize)); }
APART static void release(void) { CULPRIT(free(memory)); }
// As ctypes and Java's downcalls find it.
APART static void release_by_name(void) {
  void (*function)(void*) = dlsym(dlopen("libc.so.6", RTLD_NOW), "free");
  CULPRIT(function(memory));
}
APART static void unload(void) { CULPRIT(dlclose(library)); }

APART static void grow(void) {
  // Something is in the way, so it has to move.
  char* end = memory + malloc_usable_size(memory);
  end += -(size_t)end & 4095;
  if (mmap(end, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) exit(2);
  if (CULPRIT(realloc(memory, 8 * kSize)) == memory) exit(2);
}

APART static void shrink(void) { CULPRIT(mremap(memory - kSize, 2 * kSize, kSize, 0)); }

APART static int unmap_deep_down(int depth) {
  volatile char room[1024] = {0};
  if (depth == 0) unmap();
  return depth == 0 ? 0 : unmap_deep_down(depth - 1) + room[0];
}

APART static void unmap_deep(void) { unmap_deep_down(100); }

// Nothing can be read after its stack.
APART static void unmap_in_coroutine(void) {
#ifdef __GLIBC__
  ucontext_t caller, coroutine;
  char* stack = memory + kSize;
  mprotect(stack + kSize, kSize, PROT_NONE);
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kSize};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, unmap, 0);
  swapcontext(&caller, &coroutine);
#endif
}

APART static void* work(void* unused) {
  prctl(PR_SET_NAME, "closer");
  dprintf(1, "tid %ld\n", syscall(SYS_gettid));
  deed();
  return unused;
}

static void on_other_thread(void (*function)(void)) {
  pthread_t thread;
  deed = function;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}

APART static int use(const volatile char* address) { return *address; }

APART static int use_at(const char* table, size_t index) { return table[index]; }

// Unmaps `count` pages of `arena`, of which `distinct` are different ones.
static void storm(char* arena, int count, int distinct) {
  for (int n = 0; n < count; ++n) {
    char* page = arena + (size_t)(n % distinct) * 65536;
    munmap(mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), 1);
  }
}

static void map_and_unmap_in_handler(int signal_number) {
  // NOLINTNEXTLINE(bugprone-signal-handler): the client's hooks must be safe here too
  munmap(mmap(memory, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), 1);
  signal(signal_number, SIG_DFL);
  abort();
}

// For the benchmark: a first free has the most to do, and the more the deeper its stack is.
APART static int time_first_unmap(void) {
  char room[(2 << 20) - 65536];
  struct timespec start, end;
  memset(room, 1, sizeof room);
  memory = map_file();
  clock_gettime(CLOCK_MONOTONIC, &start);
  munmap(memory, 3 * kSize);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return printf("%f\n", (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6) <
         0;
}

static void* note_stack(void* unused) {
  memory = __builtin_frame_address(0);
  return unused;
}

// A stack that is too large for libc's cache comes to lie in a hole, and goes with its thread.
static void use_stack_of_ended_thread(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  char* hole = map(256 * kSize);
  munmap(hole, 256 * kSize);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 * kSize);
  pthread_create(&thread, &attributes, note_stack, NULL);
  pthread_join(thread, NULL);
  // The stack's top may be in a gap above the hole.
  memory -= 64 * kSize;
  if (memory < hole || memory >= hole + 256 * kSize) exit(2);
  use(memory);
}

// Reads just past one mapping, where another was, or just past what is left of a single one.
static void use_past_end(int is_one_mapping) {
  char* first = map(2 * kSize);
  memory = first + kSize;
  if (!is_one_mapping) map_again(PROT_READ);
  unmap();
  use_at(first, kSize + 8);
}

// Backwards, as memcpy does it, from far beyond the end.
APART static void copy_too_much(void) {
  char* first = map(2 * kSize);
  const char* source = map(2 * kSize);
  memory = first + kSize;
  map_again(PROT_READ);
  unmap();
#ifdef __x86_64__
  __asm__ volatile("movb $0, -1(%0, %1)" : : "D"(first), "d"((size_t)kSize + 20000), "S"(source));
#endif
  use_at(first, kSize + (size_t)*source);
}

static void attach_and_detach(void) {
  const int id = shmget(IPC_PRIVATE, kSize, 0600);
  if (shmat(id, memory, 0) != memory) exit(2);
  shmctl(id, IPC_RMID, NULL);
  shmdt(memory);
}

static void* churn(void* unused) {
  for (int n = 0; n < 2000; ++n) {
    munmap(map(1 + n % 3 * 4096), 1 + n % 3 * 4096);
    free(realloc(malloc(40 * kSize), n % 2 ? 41 * kSize : 1));
  }
  return unused;
}

// Threads compete for the same slots of the log.
static void crowd(void) {
  pthread_t threads[8];
  for (int n = 0; n < 8; ++n) pthread_create(threads + n, NULL, churn, NULL);
  for (int n = 0; n < 8; ++n) pthread_join(threads[n], NULL);
}

static const char* scenario;

static int is(const char* name) { return strcmp(scenario, name) == 0; }

static void with_allocator(void) {
#ifdef __GLIBC__
  if (is("trimmed")) mallopt(M_MMAP_THRESHOLD, 16 * kSize);
#endif
  memory = malloc(is("huge") ? 256 * kSize : 4 * kSize);
  if (is("trimmed")) {
    release();
  } else {
    on_other_thread(is("realloc") ? grow : is("by_name") ? release_by_name : release);
  }
  if (is("twice")) free(memory);
  use(memory + kSize);
}

static void with_library(const char* path) {
  library = dlopen(path, RTLD_NOW);
  int (*function)(void) = dlsym(library, is("dependency") ? "part_answer" : "plugin_answer");
  if (is("still_open")) dlclose(dlopen(path, RTLD_NOW));
  if (is("still_open")) syscall(SYS_munmap, (size_t)function & -getpagesize(), 1);
  if (!is("still_open")) on_other_thread(unload);
  function();
}

int main(int count, char** arguments) {
  scenario = arguments[1];
  if (is("pause")) return time_first_unmap();
  if (is("forked") && fork() != 0) return wait(NULL) < 0;
  if (is("ended_thread")) use_stack_of_ended_thread();
  if (is("overrun") || is("tail")) use_past_end(is("tail"));
  if (is("by_name")) with_allocator();
  if (is("long_copy")) copy_too_much();
  if (is("after_crowd")) crowd();
  if (is("sandboxed")) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (count > 2) with_library(arguments[2]);
  if (is("free") || is("huge") || is("trimmed") || is("realloc") || is("twice")) with_allocator();

  char* arena = map((size_t)4096 * 65536);
  memory = is("file") || is("part_of_file") ? map_file() : map(3 * kSize);
  if (is("part_of_file") || is("mremap")) memory += kSize;
  if (is("in_storm")) {
    for (int n = 0; n < 100000; ++n) munmap(memory, kSize), map_again(PROT_READ);
    munmap(memory, kSize);
  } else if (is("reservation")) {
    memory = mmap(NULL, 2 * kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(memory, kSize);
  } else {
    on_other_thread(is("file")        ? unmap_all
                    : is("mremap")    ? shrink
                    : is("deep")      ? unmap_deep
                    : is("coroutine") ? unmap_in_coroutine
                                      : unmap);
  }

  if (is("unmapped_twice")) munmap(memory, kSize);
  if (is("protected")) map_again(PROT_NONE);
  if (is("unseen")) map_again(PROT_READ), syscall(SYS_munmap, memory, kSize);
  if (is("shared")) attach_and_detach();
  if (is("underrun")) memory += kSize / 2, map_again(PROT_READ), memory -= 101;
  if (is("second_owner")) map_again(PROT_READ), munmap(memory, kSize);
  if (is("handler")) signal(SIGSEGV, map_and_unmap_in_handler);
  if (is("narrow_storm")) storm(arena, 20000, 4);
  if (is("short_storm")) storm(arena, 100, 100);
  if (is("wide_storm")) storm(arena, 4096, 4096);
  return use(is("wild") ? (char*)0x123456789000 : memory + 100);
}
