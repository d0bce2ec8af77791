#include "client/setup/stacks.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "client/safe/callbacks.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr unsigned long kLeastSignalStack = 51;  // AT_MINSIGSTKSZ
constexpr int kInstallGuard = 102;               // MADV_GUARD_INSTALL
// HotSpot writes hs_err on it, and an earlier handler expects a thread's stack. Pages that are
// never touched cost nothing.
constexpr size_t kRoom = 256 << 10;
constexpr size_t kLeastRoomOfTheirs = 32 << 10;

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
};

size_t guard_size;
size_t frame_size;  // what the kernel needs for one signal
pthread_key_t key;
bool has_key;
// Spares keep the start of a thread free of mmap and munmap.
char* spares[16];

size_t stack_size() { return kRoom + frame_size; }

// Returns the lowest usable byte, or null.
char* take_stack() {
  for (char*& spare : spares) {
    char* stack = load(spare);
    if (stack != nullptr && replace(spare, stack, nullptr)) return stack;
  }
  char* mapped = map_memory(nullptr, guard_size + stack_size(), MAP_STACK);
  if (mapped == nullptr) return nullptr;
  // The newer way does not split the mapping, of which a process may have only so many.
  // Old kernels refuse it and emulators ignore it, so see whether the page can still be read.
  sys(SYS_madvise, mapped, guard_size, kInstallGuard);
  if (sys(SYS_faccessat, -1, mapped, 0) != -EFAULT)
    sys(SYS_mprotect, mapped, guard_size, PROT_NONE);
  return mapped + guard_size;
}

void give_back(char* stack) {
  for (char*& spare : spares) {
    if (load(spare) == nullptr && replace(spare, nullptr, stack)) return;
  }
  sys(SYS_munmap, stack - guard_size, guard_size + stack_size());
}

[[gnu::noinline]] void use(char* stack) {
  const stack_t ours{.ss_sp = stack, .ss_size = stack_size()};
  sys(SYS_sigaltstack, &ours, nullptr);
  pthread_setspecific(key, stack);
}

void uncover(void* stack) {
  const stack_t none{.ss_flags = SS_DISABLE};
  // This fails on a thread that ends inside a signal handler, and so still needs the stack.
  if (sys(SYS_sigaltstack, &none, nullptr) == 0) give_back(static_cast<char*>(stack));
}

ThreadStart& start_of(char* stack) {
  return reinterpret_cast<ThreadStart*>(stack + stack_size())[-1];
}

// The last call is a jump, so the thread's stack shows no frame of ours.
void* start_covered(void* stack) {
  const ThreadStart start = start_of(static_cast<char*>(stack));
  use(static_cast<char*>(stack));
  return start.routine(start.argument);
}

Span take_span() {
  const auto start = reinterpret_cast<uintptr_t>(take_stack());
  return start != 0 ? Span{start, start + stack_size()} : Span{};
}

}  // namespace

CreateThread* real_pthread_create;

void prepare_stacks() {
  guard_size = getauxval(AT_PAGESZ);
  frame_size = (getauxval(kLeastSignalStack) + guard_size) & ~(guard_size - 1);
  has_key = pthread_key_create(&key, uncover) == 0;
  cover_thread();
  callback_stack = take_span();
  rescue_stack = take_span();
}

int cover_thread() {
  stack_t theirs{};
  sys(SYS_sigaltstack, nullptr, &theirs);
  if ((theirs.ss_flags & SS_DISABLE) == 0 && theirs.ss_size >= frame_size + kLeastRoomOfTheirs)
    return 0;
  char* stack = has_key ? take_stack() : nullptr;
  if (stack == nullptr) return ENOMEM;
  use(stack);
  return 0;
}

int hooked_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*routine)(void*), void* argument) {
  char* stack = has_key ? take_stack() : nullptr;
  if (stack == nullptr) return real_pthread_create(thread, attributes, routine, argument);
  start_of(stack) = {routine, argument};
  const int error = real_pthread_create(thread, attributes, start_covered, stack);
  if (error != 0) give_back(stack);
  return error;
}

}  // namespace epitaph::client
