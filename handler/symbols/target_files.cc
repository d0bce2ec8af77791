#include "handler/symbols/target_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <filesystem>

namespace epitaph {
namespace {

namespace fs = std::filesystem;

// Resolves a path as a process with this root would, without opening the file itself.
UniqueFd resolve_in(int root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return UniqueFd(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
}

// The same for another user, who must be allowed into each directory. No link is followed, since
// its way would have to be checked too.
UniqueFd resolve_for(const Credentials& user, int root, const std::string& path) {
  UniqueFd at(fcntl(root, F_DUPFD_CLOEXEC, 0));
  for (const fs::path& name : fs::path(path).lexically_normal().relative_path()) {
    struct stat directory;
    if (!at || fstat(at.get(), &directory) != 0) break;
    if (!user.permits(directory, S_IXOTH)) {
      errno = EACCES;
      return {};
    }
    at = UniqueFd(openat(at.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
  return at;
}

}  // namespace

Result<UniqueFd> open_as_target(const std::string& path, int root, const Credentials& user) {
  if (!path.starts_with('/') || root < 0) return Error{path + " is out of reach", ENOENT};
  UniqueFd handle = user.covers(geteuid()) ? resolve_in(root, path) : UniqueFd();
  // Kernels before 5.6, and some seccomp profiles, have no openat2.
  if (!user.covers(geteuid()) || (!handle && errno != ENOENT)) {
    handle = resolve_for(user, root, path);
  }
  struct stat status;
  if (!handle || fstat(handle.get(), &status) != 0) {
    // Whether anything lies beyond a closed directory is not for the target to learn.
    return Error{path + " was not found", ENOENT};
  }
  if (!S_ISREG(status.st_mode)) return failure("{} is not a plain file", path);
  if (!user.covers(geteuid()) && !user.permits(status, S_IROTH)) {
    return failure("the process may not read {}", path);
  }
  UniqueFd file(open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_failure("cannot open {}", path);
  return file;
}

}  // namespace epitaph
