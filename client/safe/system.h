// The kernel, as the crash path uses it. Like everything in safe/, this is async-signal-safe: it
// allocates nothing and takes no lock of libc's. imports.txt lists what safe/ may call.
#pragma once

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "client/cpu/cpu.h"

namespace epitaph::client {

template <typename T>
T load(const T& shared) {
  T value;
  __atomic_load(&shared, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <typename T>
void store(T& shared, decltype(load(shared)) value) {
  __atomic_store(&shared, &value, __ATOMIC_RELEASE);
}

template <typename T>
bool compare_and_swap(T& shared, decltype(load(shared)) expected, decltype(load(shared)) value) {
  return __atomic_compare_exchange(&shared, &expected, &value, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST);
}

// Returns the count as it was.
template <typename T>
T count_one(T& counter) {
  return __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
}

template <typename T>
constexpr T at_most(T value, decltype(value) limit) {
  return value < limit ? value : limit;
}

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Span {
  uintptr_t start = 0;
  uintptr_t end = 0;

  bool contains(uintptr_t address) const { return start <= address && address < end; }
  bool contains(const void* pointer) const { return contains(address_of(pointer)); }
};

// A system call, which returns minus the error. Unlike libc's wrappers it leaves errno alone, is no
// cancellation point, and cannot be interposed.
template <typename... Arguments>
long sys(long number, Arguments... arguments) {
  const long words[6] = {(long)arguments...};
  return trap(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

inline pid_t current_pid() { return static_cast<pid_t>(sys(SYS_getpid)); }
inline pid_t current_tid() { return static_cast<pid_t>(sys(SYS_gettid)); }

// System calls that old C libraries lack, and that have one number on every CPU.
inline constexpr long kPidfdOpen = 434;
inline constexpr long kClone3 = 435;
inline constexpr long kCloseRange = 436;

// Readable and writable, and shared if there is an `fd`. These return null on failure. The first is
// exempt from mlockall, which would make it resident and count it against the program's limit.
char* map_memory(size_t size, int fd = -1);
char* map_memory_at(void* place, size_t size, int fd = -1);

// Whether eight bytes can be read there, or written. The second overwrites them.
bool is_readable(const void* address);
bool is_writable(uintptr_t address);

int64_t now_ms();  // monotonic
timespec timespec_of(uint32_t ms);
void sleep_ms(int ms);
// Futexes, which may be shared with the handler.
void sleep_while(const void* word, uint32_t value, int ms);
void wake_all(const void* word);
bool queue_signal(pid_t tid, const siginfo_t& info);

// 0 for a number that is no signal.
constexpr uint64_t bit_of(int signal) {
  return signal >= 1 && signal <= 64 ? uint64_t{1} << (signal - 1) : 0;
}
// The part of a set that the kernel uses.
uint64_t bits_of(const sigset_t& set);
void set_bits(sigset_t& set, uint64_t bits);
// `how` is as for sigprocmask. Returns the mask as it was.
uint64_t change_mask(int how, uint64_t signals);

// Blocks every signal but libc's own while it is in scope.
class BlockSignals {
 public:
  BlockSignals() : before_(change_mask(SIG_SETMASK, ~(bit_of(32) | bit_of(33)))) {}
  ~BlockSignals() { change_mask(SIG_SETMASK, before_); }

 private:
  uint64_t before_;
};

class KeepErrno {
 public:
  ~KeepErrno() { place_ = value_; }

 private:
  int& place_ = errno;
  int value_ = place_;
};

}  // namespace epitaph::client
