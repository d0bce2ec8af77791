// Has the bug that its first argument names, and prints the address that it is about to touch.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#undef NDEBUG
#include <assert.h>

#define NOINLINE __attribute__((noinline, noclone))

enum { kPage = 1 << 16 };

struct account {
  long id;
  int balance;
};

typedef float vector __attribute__((vector_size(16)));

static void* told(const void* address) {
  printf("address %p\n", address);
  fflush(stdout);
  return (void*)address;
}

NOINLINE int balance_of(const volatile struct account* account) { return account->balance; }
NOINLINE void credit(volatile struct account* account) { account->balance = 7; }
NOINLINE int byte_at(const char* table, unsigned index) { return table[index]; }
// The compiler adds the index first.
NOINLINE int added(const volatile char* table, unsigned index) { return table[index] + table[0]; }
NOINLINE vector doubled(const vector* values) { return *values + *values; }

NOINLINE int call(int (*callback)(void)) { return callback() + 1; }

NOINLINE int check_total(int total) {
  assert(total == 0 && "double free or corruption");
  return total;
}

NOINLINE void copy_name(volatile size_t size) {
  char name[8];
  void* volatile target = name;
  memset(target, 'A', size);
  __asm__ volatile("" : : : "memory");
}

static int read_filled(int byte) {
  struct account* account;
  memset(&account, byte, sizeof(void*));
  told(&account->balance);
  return balance_of(account);
}

// With a guard page after it.
static char* lone_page(void) {
  char* page = mmap(NULL, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(page + kPage, kPage, PROT_NONE);
  return page;
}

NOINLINE void fill(volatile char* next) {
  for (;;) *next++ = 1;
}

static char* page_before_program(void) {
  extern char __ehdr_start[];
  return mmap((void*)((uintptr_t)__ehdr_start - kPage), kPage, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void* nothing(void* unused) { return unused; }

static int time_ended_thread(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // Too large for glibc to keep for another thread.
  pthread_attr_setstacksize(&attributes, 64 << 20);
  pthread_t thread;
  pthread_create(&thread, &attributes, nothing, NULL);
  pthread_join(thread, NULL);
  clockid_t clock;
  return pthread_getcpuclockid(thread, &clock) + 1;
}

static void* use_plugin(void* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  ((void (*)(void))dlsym(plugin, "start"))();
  dlclose(plugin);
  return NULL;
}

int main(int count, char** arguments) {
  static const struct account kConstant = {1, 2};
  static struct account variable;
  const char* bug = arguments[1];
  const uintptr_t local = (uintptr_t)&count & ~(uintptr_t)15;
  if (!strcmp(bug, "null")) return balance_of(NULL);
  if (!strcmp(bug, "junk")) return read_filled(0x5a);
  if (!strcmp(bug, "perturbed")) return read_filled(0xc3);
  if (!strcmp(bug, "text")) return balance_of((void*)0x6f697461636f766e);
  if (!strcmp(bug, "garbage")) return balance_of((void*)0x1234c0de9876f008);
  if (!strcmp(bug, "flipped")) return balance_of((void*)(local ^ (uintptr_t)1 << 55));
  if (!strcmp(bug, "unmapped")) return balance_of((void*)0x123456789000);
  if (!strcmp(bug, "constant")) credit((void*)&kConstant);
  if (!strcmp(bug, "negative")) return byte_at((char*)local, 1 - count);
  if (!strcmp(bug, "added")) return added((char*)local, 1 - count);
  if (!strcmp(bug, "overrun")) return byte_at(lone_page(), kPage + count);
  if (!strcmp(bug, "runaway")) fill(malloc(100));
  if (!strcmp(bug, "into_program")) fill(page_before_program());
  if (!strcmp(bug, "map_failed")) return balance_of(mmap(NULL, 0, 0, 0, -1, 0));
  if (!strcmp(bug, "before_null")) return byte_at((char*)-2, count - 2);
  if (!strcmp(bug, "misaligned")) return (int)doubled((void*)(local + 4))[0];
  if (!strcmp(bug, "jump")) return call((int (*)(void))0x3efe);
  if (!strcmp(bug, "data")) return call((int (*)(void))(uintptr_t)told(&variable));
  if (!strcmp(bug, "return")) copy_name(64);
  if (!strcmp(bug, "assert")) return check_total(count);
  if (!strcmp(bug, "raise")) raise(SIGSEGV);
  if (!strcmp(bug, "abort")) abort();
  if (!strcmp(bug, "ended")) return time_ended_thread();
  if (!strcmp(bug, "unloaded")) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_plugin, arguments[2]);
    pthread_join(thread, NULL);
  }
  return 0;
}
