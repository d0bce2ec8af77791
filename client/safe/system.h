// The kernel, as the crash path uses it. Like everything in safe/, this is async-signal-safe: it
// allocates nothing and takes no lock of libc's. imports.txt lists what safe/ may call.
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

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
bool replace(T& shared, decltype(load(shared)) expected, decltype(load(shared)) value) {
  return __atomic_compare_exchange(&shared, &expected, &value, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST);
}

template <typename T>
T count_one(T& counter) {
  return __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
}

template <typename T>
constexpr T at_most(T value, decltype(value) limit) {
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

pid_t current_tid();
int64_t now_ms();  // monotonic
void sleep_ms(int ms);
// Futexes, which may be shared with the handler.
void sleep_while(const void* word, uint32_t value, int ms);
void wake_all(const void* word);
void queue_signal(pid_t tid, const siginfo_t& info);

// libc's own, whatever libjsig or a sanitizer has put in front of it.
extern int (*const libc_sigaction)(int, const struct sigaction*, struct sigaction*);
struct sigaction action_of(int signal);
void set_default_action(int signal);

class KeepErrno {
 public:
  KeepErrno();
  ~KeepErrno();

 private:
  int value_;
};

// Blocks every signal but libc's own while it is in scope.
class BlockSignals {
 public:
  BlockSignals();
  ~BlockSignals();

 private:
  sigset_t before_;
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
  int fd_ = 0;  // 0 for none, so that a HeldFd starts as zeros
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace epitaph::client
