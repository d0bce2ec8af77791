#pragma once

#include <set>
#include <string>

namespace epitaph {

// For a sidecar that is leaving. Its spool may be deleted with its pod, and its log may not.
class UnsentLog {
 public:
  explicit UnsentLog(std::string state_directory) : directory_(std::move(state_directory)) {}

  // Logs the summary and the crashed stack of the newest reports that wait, each only once.
  void write();

 private:
  std::string directory_;
  std::set<std::string> seen_;
};

}  // namespace epitaph
