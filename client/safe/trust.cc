#include "client/safe/trust.h"

#include <fcntl.h>
#include <sys/un.h>

#include "client/safe/descriptors.h"
#include "client/safe/exports.h"
#include "client/safe/settings.h"
#include "client/safe/system.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

bool is_trusted_user(uid_t uid) {
  if (uid == 0 || uid == settings.first_uid || uid == sys(SYS_geteuid)) return true;
  const char* named = settings.socket_uid;
  return named != nullptr && take_number(named, UINT32_MAX) == uid && *named == '\0';
}

bool owns_library(uid_t uid) {
  const link_map* library = own_module();
  return library != nullptr && library != first_module() &&
         status_of(library->l_name).st_uid == uid;
}

// In a sticky directory, only its owner can replace an entry.
bool anyone_could_make(const char* entry, mode_t directory) {
  const struct stat status = status_of(entry, AT_SYMLINK_NOFOLLOW);
  return status.st_mode == 0 || ((directory & S_IWOTH) != 0 &&
                                 ((directory & S_ISVTX) == 0 || !is_trusted_user(status.st_uid)));
}

bool was_given(const char* path) {
  mode_t directory = status_of(*path == '/' ? "/" : ".").st_mode;
  for (size_t size = 1; path[size - 1] != '\0'; ++size) {
    if (path[size] != '/' && path[size] != '\0') continue;
    char part[sizeof sockaddr_un::sun_path];
    Writer(part).add(path, size);
    if (anyone_could_make(part, directory)) return false;
    directory = status_of(part).st_mode;
  }
  // A link could lead anywhere.
  return S_ISSOCK(status_of(path, AT_SYMLINK_NOFOLLOW).st_mode);
}

}  // namespace

bool is_trusted_listener(uid_t listener, const char* name) {
  return is_trusted_user(listener) || owns_library(listener) || (*name != '@' && was_given(name));
}

}  // namespace epitaph::client
