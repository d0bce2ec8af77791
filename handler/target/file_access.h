#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "schema/base/unique_fd.h"

namespace epitaph {

struct Credentials {
  std::optional<uid_t> uid;
  std::vector<gid_t> groups;

  // Whether this user may read whatever `other` may.
  bool covers(uid_t other) const { return uid == other || uid == 0; }

  // By the file's mode. `right` is S_IROTH or S_IXOTH.
  bool permits(const struct stat& file, mode_t right) const {
    const int shift = uid == file.st_uid ? 6 : std::ranges::count(groups, file.st_gid) ? 3 : 0;
    return uid == 0 || (file.st_mode & (right << shift)) != 0;
  }
};

// Which files a target could read. It stays valid when the process is gone.
struct FileAccess {
  UniqueFd root;
  Credentials credentials;
};

}  // namespace epitaph
