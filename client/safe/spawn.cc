#include "client/safe/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/safe/link.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr size_t kStackBytes = 32 << 10;
constexpr long kCloseRange = 436;
// Without close_range each is a system call of its own.
constexpr int kOldKernelFds = 4096;
constexpr int kSharing = CLONE_VM | CLONE_VFORK;

// Both children share the caller's memory, and it sleeps until they have done with it.
struct Launch {
  char* stacks;
  const char** environment;
  int connection;
  pid_t pid;
  int error;
};

int become_handler(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  sys(SYS_setsid);
  sys(SYS_dup3, launch.connection, handoff::kInheritedFd, 0);
  sys(SYS_fcntl, handoff::kInheritedFd, F_SETFD, 0);
  if (sys(kCloseRange, handoff::kInheritedFd + 1, INT_MAX, 0) != 0) {
    for (int fd = handoff::kInheritedFd + 1; fd < kOldKernelFds; ++fd) sys(SYS_close, fd);
  }
  for (int fd = 0; fd < 3; ++fd) {
    sys(SYS_close, fd);
    sys(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  }
  const uint64_t zeros[4] = {};
  for (int signal = 1; signal < NSIG; ++signal) sys(SYS_rt_sigaction, signal, zeros, nullptr, 8);
  change_mask(SIG_SETMASK, 0);
  const char* const arguments[] = {settings.handler, "serve", "--fd", "3", nullptr};
  launch.error = sys(SYS_execve, settings.handler, arguments, launch.environment);
  return 127;
}

// A process that calls exec signals its parent when it ends, whatever clone was told. So it needs a
// parent of its own, which does not.
int orphan_handler(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  launch.pid = clone(become_handler, launch.stacks + kStackBytes, kSharing | SIGCHLD, argument);

  return 0;
}

}  // namespace

pid_t spawn_handler(int connection) {
  if (settings.handler == nullptr) return -ENOENT;
  char** inherited = environ;
  size_t count = 0;
  while (inherited != nullptr && inherited[count] != nullptr) ++count;
  const size_t size = 2 * kStackBytes + (count + 3) * sizeof(char*);
  char* memory = map_memory(nullptr, size, 0);
  if (memory == nullptr) return -ENOMEM;
  Launch launch{.stacks = memory, .connection = connection};
  launch.environment = reinterpret_cast<const char**>(launch.stacks + 2 * kStackBytes);

  // getenv takes the first of two settings.
  const char** next = launch.environment;
  if (settings.directory != nullptr) *next++ = settings.directory;
  if (settings.server != nullptr) *next++ = settings.server;
  for (size_t n = 0; n < count && inherited[n] != nullptr; ++n) {
    if (!starts_with(inherited[n], "LD_PRELOAD=")) *next++ = inherited[n];
  }

  const KeepErrno keep_errno;
  const BlockSignals blocked;
  const pid_t middle =
      clone(orphan_handler, memory + 2 * kStackBytes, kSharing | CLONE_FILES, &launch);
  if (middle > 0) sys(SYS_wait4, middle, nullptr, __WALL, nullptr);
  sys(SYS_munmap, memory, size);
  if (launch.pid <= 0) return -errno;
  return launch.error == 0 ? launch.pid : launch.error;
}

}  // namespace epitaph::client
