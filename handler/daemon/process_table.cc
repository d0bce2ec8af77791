#include "handler/daemon/process_table.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "handler/live/proc_files.h"

namespace epitaph {
namespace {

constexpr ino_t kHostPidNamespace = 0xEFFFFFFC;

// The first version of linux/pidfd.h's pidfd_info, which Debian 12's headers lack.
struct PidfdInfo {
  static constexpr uint64_t kExit = 1 << 3;
  uint64_t mask = kExit;
  uint64_t cgroup = 0;
  std::array<uint32_t, 11> ids = {};
  int32_t exit_code = 0;
};

uint64_t pid_of(int pidfd) {
  return number_after(read_text(AT_FDCWD, fmt::format("/proc/self/fdinfo/{}", pidfd)), "Pid:");
}

std::optional<int> status_once_reaped(int pidfd) {
  PidfdInfo info;
  if (ioctl(pidfd, _IOWR(0xFF, 11, PidfdInfo), &info) != 0 || (info.mask & PidfdInfo::kExit) == 0) {
    return std::nullopt;
  }
  return info.exit_code;
}

std::optional<bool> is_in_signal_set(int proc_directory, std::string_view key, int signal) {
  const std::string set(line_after(read_text(proc_directory, "status"), key));
  if (set.empty()) return std::nullopt;
  return (std::strtoull(set.c_str(), nullptr, 16) >> (signal - 1) & 1) != 0;
}

}  // namespace

UniqueFd open_pidfd(pid_t pid) {
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

bool same_pid(int pidfd, int other) {
  const uint64_t pid = pid_of(pidfd);
  return pid > 0 && pid == pid_of(other);
}

UniqueFd open_proc_directory(pid_t pid) {
  // NSpid has one number for each namespace from that of /proc down to ours.
  static const bool ours = [] {
    const std::string status = read_text(AT_FDCWD, "/proc/self/status");
    return !status.empty() && numbers_in(line_after(status, "NSpid:")).size() <= 1;
  }();
  return ours ? open_directory(AT_FDCWD, fmt::format("/proc/{}", pid)) : UniqueFd();
}

bool in_container() {
  struct stat status;
  return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino != kHostPidNamespace;
}

std::span<char> own_arguments() {
  const auto fields = stat_fields(read_text(AT_FDCWD, "/proc/self/stat"));
  return {reinterpret_cast<char*>(fields[kArgumentsStart]),
          reinterpret_cast<char*>(fields[kArgumentsEnd])};
}

bool is_readable(int fd) {
  pollfd entry = {.fd = fd, .events = POLLIN};
  return poll(&entry, 1, 0) > 0;
}

bool is_owned_by(uid_t uid, int directory, const char* name) {
  struct stat status;
  return fstatat(directory, name, &status, 0) == 0 && status.st_uid == uid;
}

std::shared_ptr<UniqueFd> shared_copy(int fd) {
  return std::make_shared<UniqueFd>(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

ProcessStat stat_of(int proc_directory) {
  const std::string text = read_text(proc_directory, "stat");
  const size_t start = text.find('(') + 1;
  const size_t end = text.rfind(") ");
  if (start == 0 || end == std::string::npos) return {};
  const auto fields = stat_fields(text);
  return {.name = text.substr(start, end - start),
          .is_zombie = (text[end + 2] == 'Z' || text[end + 2] == 'X') && fields[kThreads] <= 1,
          .parent = static_cast<pid_t>(fields[kParent]),
          .group = static_cast<pid_t>(fields[kGroup]),
          .start_tick = fields[kStartTime]};
}

int64_t start_tick(int proc_directory) {
  // A process that is ending lets go of its memory before its descriptors.
  const auto fields = stat_fields(read_text(proc_directory, "stat"));
  return fields[kVirtualSize] != 0 ? fields[kStartTime] : 0;
}

bool is_stopped(int proc_directory) {
  const std::string status = read_text(proc_directory, "status");
  return line_after(status, "State:").find("stop") != std::string_view::npos;
}

std::optional<bool> has_pending_kill(int proc_directory) {
  return is_in_signal_set(proc_directory, "ShdPnd:", SIGKILL);
}

bool catches_signal(int proc_directory, int signal) {
  return is_in_signal_set(proc_directory, "SigCgt:", signal).value_or(false);
}

bool is_being_killed(int proc_directory) { return has_pending_kill(proc_directory).value_or(true); }

std::optional<int> exit_status(int pidfd, int proc_directory) {
  if (const auto status = status_once_reaped(pidfd)) return status;
  // To a reader that may not trace it, a zombie shows zeros in both fields.
  const auto fields = stat_fields(read_text(proc_directory, "stat"));
  if (fields[kWchan] != 0 || fields[kExitCode] != 0) return fields[kExitCode];
  return status_once_reaped(pidfd);
}

}  // namespace epitaph
