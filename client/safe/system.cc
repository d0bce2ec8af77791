#include "client/safe/system.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#ifdef __GLIBC__
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);
#endif

namespace epitaph::client {
namespace {

constexpr int kFutexWait = 0;
constexpr int kFutexWake = 1;
// From 64 on the kernel grows the descriptor table, which takes milliseconds once there are
// threads.
constexpr int kFirstHeldFd = 48;

}  // namespace

#ifdef __GLIBC__
int (*const libc_sigaction)(int, const struct sigaction*, struct sigaction*) = __sigaction;
#else
int (*const libc_sigaction)(int, const struct sigaction*, struct sigaction*) = sigaction;
#endif

bool starts_with(const char* text, const char* start, size_t size) {
  for (; *start != '\0'; --size) {
    if (size == 0 || *text++ != *start++) return false;
  }
  return true;
}

char* map_memory(void* place, size_t size, int flags, int fd) {
  flags |= (place != nullptr ? MAP_FIXED : 0) | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
  const long mapped =
      sys(SYS_mmap, place, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
  return mapped < 0 ? nullptr : reinterpret_cast<char*>(mapped);
}

int64_t now_ms() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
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

struct sigaction action_of(int signal) {
  struct sigaction action{};
  libc_sigaction(signal, nullptr, &action);
  return action;
}

sighandler_t handler_of(int signal) { return action_of(signal).sa_handler; }

void set_default_action(int signal) {
  const struct sigaction action{};
  libc_sigaction(signal, &action, nullptr);
}

uint64_t change_mask(int how, uint64_t signals) {
  uint64_t before = 0;
  sys(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

void HeldFd::hold(int fd) {
  close();
  long moved = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, kFirstHeldFd);
  if (moved < 0) moved = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 3);
  sys(SYS_close, fd);
  identity_ = identity_of(moved);
  fd_ = static_cast<int>(moved);
}

int HeldFd::get() const {
  const int fd = fd_;
  const Identity now = identity_of(fd);
  return fd > 0 && now.device == identity_.device && now.inode == identity_.inode ? fd : -1;
}

void HeldFd::close() {
  const int fd = get();
  fd_ = 0;
  sys(SYS_close, fd);
}

HeldFd::Identity HeldFd::identity_of(long fd) {
  struct stat file{};
  if (fd > 0) sys(SYS_fstat, fd, &file);
  return {file.st_dev, file.st_ino};
}

}  // namespace epitaph::client
