// Files that the user names.
#pragma once

#include <string>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/base/result.h"

namespace epitaph {

struct FoundFile {
  std::string path;
  bool named = false;  // by the user, and not met in a directory
};

// The paths, each directory replaced by the regular files under it, in order. A directory that
// cannot be read stays, so that opening it says why.
std::vector<FoundFile> find_files(const std::vector<std::string>& paths);

// The reports in a report file or an hs_err log; "-" is standard input. An error names the file,
// and its code is ENOMSG if the file is simply neither.
Result<std::vector<v1::Report>> load_reports(const std::string& path);

}  // namespace epitaph
