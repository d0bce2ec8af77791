#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string_view>

#include "handler/target/file_access.h"
#include "handler/target/mapping.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

// Finds the files that a live process has mapped. A path is only a hint: the file there may have
// been replaced, may be in another mount namespace, and is the target's to choose.
class MappedFiles {
 public:
  // `proc` is the /proc directory of a live thread, and `root` the target's root directory. Either
  // may be negative; both outlive this.
  MappedFiles(int proc, int root, Credentials target)
      : proc_(proc), root_(root), target_(std::move(target)) {}

  // As in Target.
  UniqueFd open(const Mapping& mapping, std::string_view build_id) const;
  std::optional<uint64_t> size(const Mapping& mapping) const;
  FileAccess access() const;

 private:
  struct Found {
    UniqueFd handle;  // O_PATH, so that nothing is opened before it is known to be a plain file
    struct stat status;
    bool certain;
  };

  // Visits the files that could be the mapped one, until `accept` returns true.
  void search(const Mapping& mapping, const std::function<bool(const Found&)>& accept) const;

  int proc_;
  int root_;
  Credentials target_;
};

}  // namespace epitaph
