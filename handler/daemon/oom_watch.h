#pragma once

#include <sys/types.h>

#include <map>
#include <memory>

#include "handler/daemon/client.h"
#include "handler/daemon/event_loop.h"

namespace epitaph {

// The kernel counts out-of-memory kills by cgroup, not by process. So when a cgroup has counted
// one, each client that outlives it is told, and is not later taken for its victim.
class OomWatch {
 public:
  explicit OomWatch(EventLoop& loop) : loop_(loop) {}

  // A cgroup is watched for as long as one of its clients exists.
  void add(const std::shared_ptr<Client>& client);

 private:
  class Cgroup;

  EventLoop& loop_;
  std::map<ino_t, std::weak_ptr<Cgroup>> cgroups_;
};

}  // namespace epitaph
