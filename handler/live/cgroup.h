#pragma once

#include "handler/target/target.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

// A process's memory cgroup, of version 1 or 2. It can be read after the process has ended.
class MemoryCgroup {
 public:
  // `proc_directory` is an open /proc/PID, and `root` that process's root directory if it has
  // passed it. With no such cgroup in sight, all figures are 0.
  explicit MemoryCgroup(int proc_directory, int root = -1);

  // All but resident_bytes.
  MemoryFacts read() const;

  int directory() const { return directory_.get(); }
  bool version1() const { return version1_; }

 private:
  UniqueFd directory_;
  bool version1_ = false;
};

}  // namespace epitaph
