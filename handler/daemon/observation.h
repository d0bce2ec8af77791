// What /proc says of a running process. These reads wait for the process's memory lock, or for its
// file systems, and may never return. So they are not for the daemon's thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "handler/live/cgroup.h"
#include "handler/target/target.h"

namespace epitaph {

// What a record of its death needs, since /proc forgets a process that has ended.
struct Observation {
  ProcessFacts facts;  // without its pid and its user
  int64_t start_tick = 0;
  std::shared_ptr<const MemoryCgroup> cgroup;
  std::string cgroup_name;
  uint64_t oom_kills = 0;
};

// `root` may be negative. What only its own user may read is left out, unless that is `reader`. A
// `reader` of 0 may read all.
Observation observe(int proc_directory, int root, uid_t reader);
// All but the arguments and the environment. For our own child this does not block.
Observation observe_briefly(int proc_directory, int root);

// Bounds a list of NUL-terminated entries. None is cut in two, which could hide from the masking
// that it holds a secret.
std::string bounded(std::string_view list);

enum class Image : uint8_t {
  kSame,
  kOther,  // it has called exec
  kNone,   // it has ended, or is ending
};
// `memory` is the /proc/PID/mem that it opened.
Image image_of(int memory, int proc_directory);

}  // namespace epitaph
