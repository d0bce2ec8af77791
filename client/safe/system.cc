#include "client/safe/system.h"

#include <limits.h>
#include <sys/mman.h>
#include <time.h>

namespace epitaph::client {
namespace {

constexpr int kFutexWait = 0;
constexpr int kFutexWake = 1;

char* pointer_or_null(long result) {
  return result < 0 ? nullptr : reinterpret_cast<char*>(result);
}

}  // namespace

char* map_memory(size_t size, int fd) {
  // A mapping that grows keeps its flags, and so stays unlocked and without huge pages.
  char* seed = map_memory_at(nullptr, 1, fd);
  if (seed == nullptr) return nullptr;
  sys(SYS_munlock, seed, 1);
  sys(SYS_madvise, seed, 1, MADV_NOHUGEPAGE);
  char* grown = pointer_or_null(sys(SYS_mremap, seed, 1, size, MREMAP_MAYMOVE));
  if (grown == nullptr) sys(SYS_munmap, seed, 1);
  return grown;
}

char* map_memory_at(void* place, size_t size, int fd) {
  const int flags = (place != nullptr ? MAP_FIXED : 0) |
                    (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | MAP_NORESERVE;
  return pointer_or_null(sys(SYS_mmap, place, size, PROT_READ | PROT_WRITE, flags, fd, 0));
}

// A seccomp filter that lets a signal handler run lets it change its mask. The kernel reads the set
// before it finds the first argument wrong.
bool is_readable(const void* address) {
  return address != nullptr && sys(SYS_rt_sigprocmask, -1, address, nullptr, 8) != -EFAULT;
}

bool is_writable(uintptr_t address) {
  return address != 0 && sys(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, address, 8) == 0;
}

int64_t now_ms() {
  timespec now{};
  sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

timespec timespec_of(uint32_t ms) { return {ms / 1000, ms % 1000 * 1'000'000L}; }

void sleep_ms(int ms) {
  const uint32_t never = 0;
  for (const int64_t end = now_ms() + ms; ms > 0; ms = static_cast<int>(end - now_ms())) {
    sleep_while(&never, 0, ms);
  }
}

void sleep_while(const void* word, uint32_t value, int ms) {
  const timespec limit = timespec_of(ms);
  sys(SYS_futex, word, kFutexWait, value, &limit);
}

void wake_all(const void* word) { sys(SYS_futex, word, kFutexWake, INT_MAX); }

bool queue_signal(pid_t tid, const siginfo_t& info) {
  return sys(SYS_rt_tgsigqueueinfo, current_pid(), tid, info.si_signo, &info) == 0;
}

uint64_t bits_of(const sigset_t& set) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &set, sizeof bits);
  return bits;
}

void set_bits(sigset_t& set, uint64_t bits) { __builtin_memcpy(&set, &bits, sizeof bits); }

uint64_t change_mask(int how, uint64_t signals) {
  uint64_t before = 0;
  sys(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

}  // namespace epitaph::client
