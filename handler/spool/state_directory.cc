#include "handler/spool/state_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace epitaph {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A container with a read-only root may have only the last of these.
std::string last_resort() {
  for (const char* shared : {"/var/tmp", "/tmp"}) {
    if (access(shared, W_OK) == 0) return fmt::format("{}/epitaph-{}", shared, geteuid());
  }
  return fmt::format("/dev/shm/epitaph-{}", geteuid());
}

// A process that changed its uid often keeps the HOME of the one before.
bool is_own_home(const std::string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         access(path.c_str(), W_OK) == 0;
}

bool make_directories(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return true;
  const size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == 0 || slash == std::string::npos) return false;
  return make_directories(path.substr(0, slash)) &&
         (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST);
}

}  // namespace

std::string default_state_directory() {
  if (std::string named = variable("EPITAPH_DIR"); !named.empty()) return named;
  if (const std::string state = variable("XDG_STATE_HOME"); state.starts_with('/')) {
    return state + "/epitaph";
  }
  if (const std::string home = variable("HOME"); is_own_home(home)) {
    return home + "/.local/state/epitaph";
  }
  return last_resort();
}

Result<> make_state_directory(const std::string& path) {
  if (!make_directories(path)) return system_failure("cannot make the directory {}", path);
  struct stat status;
  if (path == last_resort() && (lstat(path.c_str(), &status) != 0 || status.st_uid != geteuid())) {
    return failure("{} belongs to another user; set EPITAPH_DIR", path);
  }
  return {};
}

}  // namespace epitaph
