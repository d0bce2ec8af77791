#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "handler/symbols/elf_file.h"
#include "handler/target/target.h"
#include "schema/base/result.h"

namespace epitaph {

struct DebugFile {
  std::unique_ptr<ElfFile> file;  // null when there is none
  std::string path;
};

// Finds the files that hold a module's debug information. The module names them, so they are read
// with the target's rights and in its root, and only if they belong to the module's build.
class DebugFileFinder {
 public:
  // The handler's own debug files, in `sysroot`/usr/lib/debug/.build-id, serve every target.
  DebugFileFinder(FileAccess target, std::string sysroot)
      : target_(std::move(target)), sysroot_(std::move(sysroot)) {}

  // The separate debug file of the module at `path`, by build id or beside it. Fails when there is
  // one that cannot be used.
  Result<DebugFile> find_separate(const ElfFile& module, const std::string& path,
                                  const std::string& build_id) const;

  // The file that dwz made, which the file at `path` knows by this name and build id.
  Result<DebugFile> find_shared(const std::string& path, const std::string& name,
                                const std::string& build_id) const;

  // libdw opens a .dwo file by itself. This says whether it may.
  Result<> check_split_file(const std::string& path) const;

 private:
  struct Wanted {
    std::string build_id;
    uint32_t checksum = 0;  // for a module without a build id
    std::vector<std::string> paths;
  };

  Result<DebugFile> find(const Wanted& wanted) const;

  FileAccess target_;
  std::string sysroot_;
};

}  // namespace epitaph
