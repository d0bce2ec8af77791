#include "client/safe/spawn.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/safe/descriptors.h"
#include "client/safe/exports.h"
#include "client/safe/libc.h"
#include "client/safe/reserved.h"
#include "client/safe/settings.h"
#include "client/safe/text.h"
#include "schema/handoff/messages.h"

namespace epitaph::client {
namespace {

constexpr size_t kStackBytes = 6 << 10;
constexpr int kFirstUnusedFd = handoff::kInheritedListener + 1;
// Without close_range each is a system call of its own.
constexpr int kOldKernelFds = 4096;

// The application does not wait for the exec, which would double its start-up cost. Until then the
// handler runs in the application's memory, in this.
struct Launch {
  alignas(16) char handlers_stack[kStackBytes];
  alignas(16) char parents_stack[kStackBytes];
  int connection;
  int listener;
  pid_t pid;
  char program[PATH_MAX];
  char library[PATH_MAX];
};
static_assert(sizeof(Launch) <= sizeof reserved.launch);

// Starts a path that stays right when the program changes its directory.
Writer absolute(char (&buffer)[PATH_MAX], const char* path) {
  Writer text(buffer);
  if (*path != '/') text.add(settings.working_directory).add("/");
  return text;
}

bool try_program(Launch& launch, const char* directory, size_t size, const char* then) {
  return *directory == '/' &&
         Writer(launch.program).add(directory, size).add(then).add("epitaph").whole() != nullptr &&
         S_ISREG(status_of(launch.program).st_mode);
}

// With its links resolved. That is the program, if the client is linked into it.
void find_library(Launch& launch) {
  const link_map* module = own_module();
  const char* name =
      module != first_module() && module != nullptr ? module->l_name : "/proc/self/exe";
  absolute(launch.library, name).add(name);
  const ScopedFd file(open_at(AT_FDCWD, launch.library, O_PATH));
  Writer(launch.program).add("/proc/thread-self/fd/").add_number(static_cast<unsigned>(file.get()));
  const long size = sys(SYS_readlinkat, AT_FDCWD, launch.program, launch.library, PATH_MAX - 1);
  if (size > 0) launch.library[size] = '\0';
}

bool find_program(Launch& launch) {
  if (settings.handler != nullptr) {
    return absolute(launch.program, settings.handler).add(settings.handler).whole() != nullptr;
  }
  find_library(launch);
  static constexpr char kPlaces[][12] = {"../bin/", "", "../../bin/"};
  for (const char* place : kPlaces) {
    const size_t size = file_name_in(launch.library) - launch.library;
    if (try_program(launch, launch.library, size, place)) return true;
  }
  const char* start = settings.path;
  for (const char* end = start; end != nullptr; ++end) {
    if (*end != ':' && *end != '\0') continue;
    if (try_program(launch, start, end - start, "/")) return true;
    if (*end == '\0') break;
    start = end + 1;
  }
  return false;
}

void keep_only_descriptors(const Launch& launch) {
  // Either may have the other's number.
  const long connection = sys(SYS_fcntl, launch.connection, F_DUPFD, kFirstUnusedFd);
  const long listener = sys(SYS_fcntl, launch.listener, F_DUPFD, kFirstUnusedFd);
  sys(SYS_close, handoff::kInheritedListener);
  sys(SYS_dup3, connection, handoff::kInheritedFd, 0);
  sys(SYS_dup3, listener, handoff::kInheritedListener, 0);
  if (sys(kCloseRange, kFirstUnusedFd, INT_MAX, 0) != 0) {
    for (int fd = kFirstUnusedFd; fd < kOldKernelFds; ++fd) sys(SYS_close, fd);
  }
  for (int fd = 0; fd < 3; ++fd) {
    sys(SYS_close, fd);
    sys(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  }
}

int become_handler(void* argument) {
  const auto& launch = *static_cast<Launch*>(argument);
  sys(SYS_setsid);
  sys(SYS_chdir, settings.working_directory);
  keep_only_descriptors(launch);
  const uint64_t zeros[4] = {};
  for (int signal = 1; signal < NSIG; ++signal) sys(SYS_rt_sigaction, signal, zeros, nullptr, 8);
  const char* const arguments[] = {launch.program, "serve", "--fd", "3", nullptr};
  sys(SYS_execve, launch.program, arguments, settings.environment);
  return 127;
}

// A process that calls exec signals its parent when it ends, whatever clone was told. So it needs a
// parent of its own, which does not.
int orphan_handler(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  // So that ps never shows a second application.
  sys(SYS_prctl, PR_SET_NAME, "epitaph");
  launch.pid =
      libc_clone(become_handler, launch.handlers_stack + kStackBytes, CLONE_VM | SIGCHLD, argument);
  return 0;
}

}  // namespace

pid_t spawn_handler(int connection, int listener) {
  auto& launch = *reinterpret_cast<Launch*>(reserved.launch);
  if (!find_program(launch)) return -ENOENT;
  if (const long error = sys(SYS_faccessat, AT_FDCWD, launch.program, X_OK)) {
    return static_cast<pid_t>(error);
  }
  launch.connection = connection;
  launch.listener = listener;
  launch.pid = 0;

  const KeepErrno keep_errno;
  const BlockSignals blocked;
  const pid_t parent = libc_clone(orphan_handler, launch.parents_stack + kStackBytes,
                                  CLONE_VM | CLONE_VFORK | CLONE_FILES, &launch);
  if (parent > 0) sys(SYS_wait4, parent, nullptr, __WALL, nullptr);
  return launch.pid > 0 ? launch.pid : -errno;
}

}  // namespace epitaph::client
