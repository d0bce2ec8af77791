#include "client/safe/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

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

pid_t current_tid() { return static_cast<pid_t>(syscall(SYS_gettid)); }

int64_t now_ms() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void sleep_ms(int ms) {
  const uint32_t never = 0;
  for (const int64_t end = now_ms() + ms; ms > 0; ms = static_cast<int>(end - now_ms())) {
    sleep_while(&never, 0, ms);
  }
}

void sleep_while(const void* word, uint32_t value, int ms) {
  const timespec limit{ms / 1000, ms % 1000 * 1'000'000L};
  syscall(SYS_futex, word, kFutexWait, value, &limit);
}

void wake_all(const void* word) { syscall(SYS_futex, word, kFutexWake, INT_MAX); }

void queue_signal(pid_t tid, const siginfo_t& info) {
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, info.si_signo, &info) != 0) {
    syscall(SYS_tgkill, getpid(), tid, info.si_signo);
  }
}

struct sigaction action_of(int signal) {
  struct sigaction action{};
  libc_sigaction(signal, nullptr, &action);
  return action;
}

void set_default_action(int signal) {
  const struct sigaction action{};
  libc_sigaction(signal, &action, nullptr);
}

KeepErrno::KeepErrno() : value_(errno) {}
KeepErrno::~KeepErrno() { errno = value_; }

BlockSignals::BlockSignals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before_);
}
BlockSignals::~BlockSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

void HeldFd::hold(int fd) {
  int moved = fcntl(fd, F_DUPFD_CLOEXEC, kFirstHeldFd);
  if (moved < 0) moved = fcntl(fd, F_DUPFD_CLOEXEC, 3);
  if (moved < 0 && fd > 2) moved = fd;
  if (moved != fd) ::close(fd);
  close();
  struct stat file;
  if (fstat(moved, &file) != 0) return;
  device_ = file.st_dev;
  inode_ = file.st_ino;
  fd_ = moved;
}

int HeldFd::get() const {
  struct stat file;
  const int fd = fd_;
  return fd != 0 && fstat(fd, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_ ? fd
                                                                                             : -1;
}

void HeldFd::close() {
  const int fd = get();
  fd_ = 0;
  if (fd >= 0) ::close(fd);
}

}  // namespace epitaph::client
