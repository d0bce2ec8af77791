#include "handler/process/uploader.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "handler/process/installation.h"
#include "handler/process/log.h"
#include "schema/base/files.h"
#include "schema/base/unique_fd.h"

namespace epitaph {
namespace {

Result<pid_t> spawn(std::string option, int input) {
  const bool detached = option == "--detached";
  const bool single_attempt = !detached && !option.empty();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (input >= 0) {
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  if (detached) posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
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
  const std::array<char*, 3> arguments = {program.data(), option.empty() ? nullptr : option.data()};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  errno = error;
  return system_failure("cannot start {}", program);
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

Result<pid_t> start_uploader(bool detached) { return spawn(detached ? "--detached" : "", -1); }

bool upload_spool() { return succeeds(spawn("--once", -1)); }

bool upload_report_file(std::string_view bytes) {
  const UniqueFd file(memfd_create("report", MFD_CLOEXEC));
  return write_all(file.get(), bytes) && lseek(file.get(), 0, SEEK_SET) == 0 &&
         succeeds(spawn("--stdin", file.get()));
}

}  // namespace epitaph
