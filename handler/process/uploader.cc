#include "handler/process/uploader.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <vector>

#include "handler/process/installation.h"
#include "handler/process/log.h"
#include "schema/base/files.h"
#include "schema/base/unique_fd.h"

namespace epitaph {
namespace {

// An empty `mode` retries. A detached one logs to a file, and a quiet one nowhere.
Result<pid_t> spawn(std::string mode, int input, bool detached = false, bool quiet = false) {
  const bool single_attempt = !mode.empty();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (input >= 0) {
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  if (detached || quiet) posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  // A single attempt is made just when a unit or a container is being told to stop.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  if (single_attempt) sigaddset(&blocked, SIGTERM);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);

  std::string program = sibling_program("epitaph-upload");
  std::string detach = "--detached";
  std::vector<char*> arguments = {program.data()};
  if (single_attempt) arguments.push_back(mode.data());
  if (detached) arguments.push_back(detach.data());
  arguments.push_back(nullptr);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  errno = error;
  return system_failure("cannot start {}", program);
}

UniqueFd input_of(std::string_view bytes) {
  UniqueFd file(memfd_create("upload", MFD_CLOEXEC));
  if (!write_all(file.get(), bytes) || lseek(file.get(), 0, SEEK_SET) != 0) file.reset();
  return file;
}

bool succeeds(const Result<pid_t>& uploader) {
  if (!uploader) {
    log_line(uploader.error().message);
    return false;
  }
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(*uploader, &status, 0));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
    log_line(fmt::format("the server did not answer within {} seconds", kUploadAttemptSeconds));
  }
  return status == 0;
}

}  // namespace

Result<pid_t> start_uploader(bool detached) { return spawn("", -1, detached); }

Result<pid_t> start_heartbeat(std::string_view bytes, HeartbeatLog log) {
  const UniqueFd file = input_of(bytes);
  if (!file) return system_failure("cannot hand over a heartbeat");
  return spawn("--heartbeat", file.get(), log == HeartbeatLog::kFile,
               log == HeartbeatLog::kNowhere);
}

bool upload_spool() { return succeeds(spawn("--once", -1)); }

bool upload_report_file(std::string_view bytes) {
  const UniqueFd file = input_of(bytes);
  return file && succeeds(spawn("--stdin", file.get()));
}

}  // namespace epitaph
