#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "server/store/store.h"

namespace epitaph {
namespace v1 {
class Report;
}

struct DebugFileFacts {
  std::string build_id;
  int level = 0;  // a value of Module.Symbols
};

// Puts the pieces of an upload together and says what they are. The error's code is EINVAL for
// something that is no use as a debug file.
Result<DebugFileFacts> inspect_debug_upload(Store& store, const std::string& upload);

// The debug files that a store held at one moment. Thread-safe.
class DebugFiles {
 public:
  DebugFiles(Store& store, Reader& reader);
  ~DebugFiles();

  // Gives functions, lines and inlined frames to each module for which there is a file that says
  // more than the report has. The report must have passed check_report(). Returns their build ids.
  std::set<std::string> symbolize(v1::Report& report) const;

 private:
  struct Stored {
    std::string upload;
    int level;
  };
  class Lookups;

  std::map<std::string, Stored, std::less<>> by_build_id_;
  std::unique_ptr<Lookups> lookups_;
};

}  // namespace epitaph
