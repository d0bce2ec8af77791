#include "client/safe/descriptors.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include "client/safe/system.h"

namespace epitaph::client {
namespace {

// From 64 on the kernel grows the descriptor table, which takes milliseconds once there are
// threads.
constexpr int kFirstHeldFd = 48;
constexpr int kFdsForACrash = 12;

// Old C libraries lack these.
constexpr unsigned kCloseOnExecAndSealing = 3;
constexpr unsigned kNeverExecutable = 8;
constexpr int kAddSeals = 1033;
constexpr int kSealSizeForGood = 7;
constexpr unsigned kUnshareTable = 2;

struct stat status_of_fd(int fd) {
  struct stat file{};
  sys(SYS_fstat, fd, &file);
  return file;
}

bool can_open(int count) {
  if (count == 0) return true;
  const ScopedFd one(open_at(AT_FDCWD, "/", O_PATH));
  return one.get() != -EMFILE && can_open(count - 1);
}

}  // namespace

ScopedFd::~ScopedFd() {
  if (fd_ >= 0) sys(SYS_close, fd_);
}

int ScopedFd::release() {
  const int fd = fd_;
  fd_ = -1;
  return fd;
}

void HeldFd::hold(int fd) {
  const ScopedFd original(fd);
  close();
  long moved = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, kFirstHeldFd);
  if (moved < 0) moved = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 3);
  const struct stat file = status_of_fd(fd);
  device_ = file.st_dev;
  inode_ = file.st_ino;
  fd_ = static_cast<int>(moved);
}

int HeldFd::get() const {
  const int fd = fd_;
  if (fd <= 0) return -1;
  const struct stat file = status_of_fd(fd);
  return file.st_dev == device_ && file.st_ino == inode_ ? fd : -1;
}

void HeldFd::close() {
  const ScopedFd ours(get());
  fd_ = 0;
}

void HeldFd::move_from(int fd) {
  if (fd != fd_ || get() < 0) return;
  fd_ = 0;
  hold(fd);
}

int open_at(int directory, const char* path, int flags) {
  return static_cast<int>(sys(SYS_openat, directory, path, flags | O_CLOEXEC));
}

struct stat status_of(const char* path, int flags) {
  struct stat file{};
  sys(SYS_newfstatat, AT_FDCWD, path, &file, flags);
  return file;
}

int await(int fd, short events, int wait_ms) {
  pollfd one{fd, events, 0};
  timespec limit = timespec_of(wait_ms);
  sys(SYS_ppoll, &one, 1, &limit);
  return one.revents;
}

int create_memfd(size_t size) {
  long fd = sys(kMemfdCreate, "epitaph", kCloseOnExecAndSealing | kNeverExecutable);
  if (fd == -EINVAL) fd = sys(kMemfdCreate, "epitaph", kCloseOnExecAndSealing);
  // Past the limit, ftruncate would kill the application with SIGXFSZ.
  rlimit limit{};
  sys(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  if (fd >= 0 && limit.rlim_cur >= size && sys(SYS_ftruncate, fd, size) == 0) {
    sys(SYS_fcntl, fd, kAddSeals, kSealSizeForGood);
  }
  return static_cast<int>(fd);
}

bool has_size(int fd, size_t size) { return static_cast<size_t>(status_of_fd(fd).st_size) == size; }

void make_room_for_descriptors() {
  if (can_open(kFdsForACrash)) return;
  rlimit limit{};
  sys(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  limit.rlim_cur = limit.rlim_max;
  sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit);
  if (can_open(kFdsForACrash) || limit.rlim_cur < 3 + kFdsForACrash) return;
  // In a copy of the table, so that the other threads keep theirs.
  sys(kCloseRange, limit.rlim_cur - kFdsForACrash, ~0U, kUnshareTable);
}

}  // namespace epitaph::client
