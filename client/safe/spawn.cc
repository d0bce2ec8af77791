#include "client/safe/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/safe/link.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr size_t kStackBytes = 32 << 10;
constexpr long kCloseRange = 436;
constexpr int kSharing = CLONE_VM | CLONE_VFORK;

// Both children share the caller's memory, and it sleeps until they have done with it.
struct Launch {
  char* stacks;
  const char** environment;
  int connection;
  pid_t pid;
  int error;
};

void close_from(int first) {
  rlimit limit{};
  if (syscall(kCloseRange, first, ~0U, 0) == 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  for (rlim_t fd = first; fd < at_most<rlim_t>(limit.rlim_cur, 1 << 16); ++fd)
    syscall(SYS_close, fd);
}

// Raw system calls, since libc's wrappers may be hooked, or act on the caller's thread.
int become_handler(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  syscall(SYS_setsid);
  syscall(SYS_dup3, launch.connection, handoff::kInheritedFd, 0);
  syscall(SYS_fcntl, handoff::kInheritedFd, F_SETFD, 0);
  close_from(handoff::kInheritedFd + 1);
  for (int fd = 0; fd < 3; ++fd) {
    syscall(SYS_close, fd);
    syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  }
  const uint64_t zeros[4] = {};
  for (int signal = 1; signal < NSIG; ++signal)
    syscall(SYS_rt_sigaction, signal, zeros, nullptr, 8);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros, nullptr, 8);
  const char* const arguments[] = {settings.handler, "serve", "--fd", "3", nullptr};
  syscall(SYS_execve, settings.handler, arguments, launch.environment);
  launch.error = errno;
  return 127;
}

// A process that calls exec signals its parent when it ends, whatever clone was told. So it needs a
// parent of its own, which does not.
int orphan_handler(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  launch.pid = clone(become_handler, launch.stacks + kStackBytes, kSharing | SIGCHLD, argument);
  if (launch.pid < 0) launch.error = errno;
  return 0;
}

}  // namespace

pid_t spawn_handler(int connection) {
  if (settings.handler == nullptr) {
    errno = ENOENT;
    return -1;
  }
  char** inherited = environ;
  size_t count = 0;
  while (inherited != nullptr && inherited[count] != nullptr) ++count;
  const size_t size = 2 * kStackBytes + (count + 3) * sizeof(char*);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return -1;
  Launch launch{.stacks = static_cast<char*>(memory), .connection = connection};
  launch.environment = reinterpret_cast<const char**>(launch.stacks + 2 * kStackBytes);

  // getenv takes the first of two settings.
  const char** next = launch.environment;
  if (settings.directory != nullptr) *next++ = settings.directory;
  if (settings.server != nullptr) *next++ = settings.server;
  for (size_t n = 0; n < count && inherited[n] != nullptr; ++n) {
    if (strncmp(inherited[n], "LD_PRELOAD=", 11) != 0) *next++ = inherited[n];
  }

  {
    const BlockSignals blocked;
    const pid_t middle =
        clone(orphan_handler, launch.stacks + 2 * kStackBytes, kSharing | CLONE_FILES, &launch);
    if (middle < 0) launch.error = errno;
    if (middle > 0) waitpid(middle, nullptr, __WALL);
  }
  munmap(memory, size);
  errno = launch.error;
  return launch.error == 0 ? launch.pid : -1;
}

}  // namespace epitaph::client
