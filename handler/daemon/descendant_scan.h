// Finds a service's descendants in its /proc. Like an Observation, this is not for the daemon's
// thread.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "handler/daemon/observation.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

struct Descendant {
  int64_t start_tick = 0;
  pid_t group = 0;
  std::string name;  // its comm, which an exec changes
  int scans = 0;     // that have seen it under that name
  bool is_zombie = false;
  bool is_orphan = false;  // while it lived
  bool has_client = false;
  bool is_worker = false;  // a fork of the service that has not called exec
  bool is_client = false;  // it has said hello to some handler, which watches its descendants too
};

struct ScanRequest {
  std::shared_ptr<UniqueFd> procfs;
  std::shared_ptr<UniqueFd> root;  // the service's, under which its container has its cgroup
  size_t most = 0;                 // to find
  pid_t service = 0;               // all pids are as in `procfs`
  int64_t service_start_tick = 0;
  uid_t service_uid = 0;
  std::vector<ino_t> regions;  // the service's, which its forks have mapped too
  std::vector<pid_t> forked;   // which may be orphans by now
  std::map<pid_t, Descendant> known;
};

struct ScanResult {
  struct Found {
    Descendant descendant;
    // These for one that is new, or may have changed.
    UniqueFd directory;
    std::optional<Observation> observation;
  };
  std::map<pid_t, Found> found;  // zombies too
};

ScanResult scan_descendants(const ScanRequest& request);

}  // namespace epitaph
