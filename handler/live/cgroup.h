#pragma once

#include <algorithm>
#include <string>

#include "handler/target/target.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

// All are 0 when there is no limit.
struct CgroupRoom {
  uint64_t limit_bytes = 0;
  uint64_t held_bytes = 0;  // past half of the limit, without what the kernel would reclaim

  uint64_t room_bytes() const { return limit_bytes - std::min(limit_bytes, held_bytes); }
};

// A process's memory cgroup, of version 1 or 2. It can be read after the process has ended.
class MemoryCgroup {
 public:
  // `proc_directory` is an open /proc/PID, and `root` that process's root directory if it has
  // passed it. With no such cgroup in sight, all figures are 0.
  explicit MemoryCgroup(int proc_directory, int root = -1);

  // The cgroup's own figures. If it has no limit, its sizes are those of the nearest one above it
  // that has. All are 0 once it has been removed.
  MemoryFacts read() const;
  CgroupRoom room() const;

  // Whether what `other` uses may count against this one's limit.
  bool shares_limit_with(const MemoryCgroup& other) const;

  int directory() const { return directory_.get(); }
  bool version1() const { return version1_; }

 private:
  std::string text_of(const char* version1, const char* version2, const std::string& level) const;
  uint64_t limit() const;

  UniqueFd directory_;
  std::string limited_ = "./";  // the way up to the cgroup with the limit
  bool version1_ = false;
};

}  // namespace epitaph
