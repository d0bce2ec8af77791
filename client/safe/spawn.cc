#include "client/safe/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/safe/link.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr size_t kStackBytes = 8 << 10;
constexpr long kCloseRange = 436;
// Without close_range each is a system call of its own.
constexpr int kOldKernelFds = 4096;

// The application does not wait for the exec, which would double its start-up cost. Until then the
// handler runs in the application's memory: in this, which is therefore never freed.
struct Launch {
  int connection;
  pid_t pid;
  alignas(16) char handlers_stack[kStackBytes];
  alignas(16) char parents_stack[kStackBytes];
  const char* environment[1];  // and the rest of it, and then its text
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
  sys(SYS_execve, settings.handler, arguments, launch.environment);
  return 127;
}

// A process that calls exec signals its parent when it ends, whatever clone was told. So it needs a
// parent of its own, which does not.
int orphan_handler(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  // So that ps never shows a second application.
  sys(SYS_prctl, PR_SET_NAME, "epitaph");
  launch.pid =
      clone(become_handler, launch.handlers_stack + kStackBytes, CLONE_VM | SIGCHLD, argument);

  return 0;
}

}  // namespace

pid_t spawn_handler(int connection) {
  if (settings.handler == nullptr) return -ENOENT;
  if (const long error = sys(SYS_faccessat, AT_FDCWD, settings.handler, X_OK)) return error;
  char** inherited = environ;
  size_t count = 0;
  size_t text_size = 0;
  for (; inherited != nullptr && inherited[count] != nullptr; ++count) {
    text_size += strlen(inherited[count]) + 1;
  }
  const size_t text_offset = sizeof(Launch) + (count + 2) * sizeof(char*);
  char* memory = map_memory(nullptr, text_offset + text_size, 0);
  if (memory == nullptr) return -ENOMEM;
  auto& launch = *reinterpret_cast<Launch*>(memory);
  launch.connection = connection;

  // getenv takes the first of two settings.
  auto** next = reinterpret_cast<const char**>(memory + offsetof(Launch, environment));
  if (settings.directory != nullptr) *next++ = settings.directory;
  if (settings.server != nullptr) *next++ = settings.server;
  // A copy, since a program that sets its title overwrites the original.
  char* text = memory + text_offset;
  for (size_t n = 0; n < count; ++n) {
    if (starts_with(inherited[n], "LD_PRELOAD=")) continue;
    *next++ = text;
    for (const char* from = inherited[n]; (*text++ = *from++) != '\0';) {
    }
  }

  const KeepErrno keep_errno;
  const BlockSignals blocked;
  const pid_t parent = clone(orphan_handler, launch.parents_stack + kStackBytes,
                             CLONE_VM | CLONE_VFORK | CLONE_FILES, &launch);

  if (parent > 0) sys(SYS_wait4, parent, nullptr, __WALL, nullptr);
  return launch.pid > 0 ? launch.pid : -errno;
}

}  // namespace epitaph::client
