// What the kernel tells about a process that need not be our child.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "schema/base/unique_fd.h"

namespace epitaph {

UniqueFd open_pidfd(pid_t pid);

// Whether two pidfds mean one process that has not been reaped.
bool same_pid(int pidfd, int other);

// Nothing if the /proc in sight belongs to another PID namespace, where the number means another.
UniqueFd open_proc_directory(pid_t pid);

// Whether this process is in a PID namespace other than the host's, and so dies with its PID 1.
bool in_container();

// The memory that /proc shows as our command line.
std::span<char> own_arguments();

bool is_readable(int fd);

bool is_owned_by(uid_t uid, int directory, const char* name);

// For another thread, which may need it for longer than its owner does.
std::shared_ptr<UniqueFd> shared_copy(int fd);

// Empty for a process that is gone.
struct ProcessStat {
  std::string name;
  bool is_zombie = false;  // and has no thread left
  pid_t parent = 0;
  pid_t group = 0;
  int64_t start_tick = 0;
};
ProcessStat stat_of(int proc_directory);

// The clock tick at which it started, or 0 once it is ending.
int64_t start_tick(int proc_directory);

// By a signal or by a debugger.
bool is_stopped(int proc_directory);

bool catches_signal(int proc_directory, int signal);

// Whether it has been sent SIGKILL. Nothing if it is gone, or the kernel does not say.
std::optional<bool> has_pending_kill(int proc_directory);
// Whether it has been sent SIGKILL, or is gone.
bool is_being_killed(int proc_directory);

// The wait status of a process that has ended, whether or not its parent has reaped it.
std::optional<int> exit_status(int pidfd, int proc_directory);

}  // namespace epitaph
