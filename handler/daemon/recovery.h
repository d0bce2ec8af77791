#pragma once

#include <sys/types.h>

#include <list>
#include <vector>

#include "handler/daemon/event_loop.h"
#include "handler/spool/watch_list.h"
#include "handler/worker/settings.h"

namespace epitaph {

// Takes over the pending deaths that earlier handlers left in the state directory, and recovers
// each when its process has ended. A child process does that, since it waits for the disk.
class Recovery {
 public:
  Recovery(EventLoop& loop, const HandlerSettings& settings);

  // For any child that has been reaped. Returns whether the spool may have gained something.
  bool reaped(pid_t pid);
  bool busy() const { return executor_ > 0; }

 private:
  struct Survivor {
    StaleEntry entry;
    EventLoop::Wait end;
  };

  void start_executor();

  const HandlerSettings& settings_;
  std::list<Survivor> survivors_;
  std::vector<StaleEntry> ended_;
  pid_t executor_ = 0;
};

}  // namespace epitaph
