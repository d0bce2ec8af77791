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
[[gnu::always_inline]] inline T load(const T& shared) {
  T value;
  __atomic_load(&shared, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <typename T>
[[gnu::always_inline]] inline void store(T& shared, decltype(load(shared)) value) {
  __atomic_store(&shared, &value, __ATOMIC_RELEASE);
}

template <typename T>
[[gnu::always_inline]] inline bool replace(T& shared, decltype(load(shared)) expected,
                                           decltype(load(shared)) value) {
  return __atomic_compare_exchange(&shared, &expected, &value, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST);
}

template <typename T>
[[gnu::always_inline]] inline T count_one(T& counter) {
  return __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
}

template <typename T>
[[gnu::always_inline]] constexpr T at_most(T value, decltype(value) limit) {
  return value < limit ? value : limit;
}

struct Span {
  uintptr_t start = 0;
  uintptr_t end = 0;

  bool contains(uintptr_t address) const { return start <= address && address < end; }
  bool contains(const void* address) const {
    return contains(reinterpret_cast<uintptr_t>(address));
  }
};

// A system call, which returns minus the error. Unlike libc's wrappers it leaves errno alone, is no
// cancellation point, and cannot be interposed.
template <typename... Arguments>
[[gnu::always_inline]] inline long sys(long number, Arguments... arguments) {
  const long words[6] = {(long)arguments...};
  return trap<sizeof...(Arguments)>(number, words[0], words[1], words[2], words[3], words[4],
                                    words[5]);
}

bool starts_with(const char* text, const char* start, size_t size = SIZE_MAX);

inline pid_t current_pid() { return static_cast<pid_t>(sys(SYS_getpid)); }
inline pid_t current_tid() { return static_cast<pid_t>(sys(SYS_gettid)); }
// Readable and writable, at `place` if that is not null. Returns null on failure.
char* map_memory(void* place, size_t size, int flags, int fd = -1);

int64_t now_ms();  // monotonic
timespec timespec_of(uint32_t ms);
void sleep_ms(int ms);
// Futexes, which may be shared with the handler.
void sleep_while(const void* word, uint32_t value, int ms);
void wake_all(const void* word);
bool queue_signal(pid_t tid, const siginfo_t& info);

// libc's own, whatever libjsig or a sanitizer has put in front of it.
extern int (*const libc_sigaction)(int, const struct sigaction*, struct sigaction*);
struct sigaction action_of(int signal);
sighandler_t handler_of(int signal);
void set_default_action(int signal);

constexpr uint64_t bit_of(int signal) { return uint64_t{1} << (signal - 1); }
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

// One of our descriptors, which the application may close or replace at any time.
class HeldFd {
 public:
  // Takes `fd`, and moves it above the numbers that programs and scripts count on.
  void hold(int fd);
  // The descriptor if it is still ours, or -1.
  int get() const;
  void close();

 private:
  struct Identity {
    dev_t device;
    ino_t inode;
  };
  static Identity identity_of(long fd);

  int fd_ = 0;  // 0 for none, so that a HeldFd starts as zeros
  Identity identity_{};
};

}  // namespace epitaph::client
