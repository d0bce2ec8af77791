#include "handler/daemon/recovery.h"

#include <sys/prctl.h>

#include <algorithm>

#include "handler/daemon/process_table.h"
#include "handler/process/log.h"
#include "handler/spool/quota.h"

namespace epitaph {
namespace {

// Each container has its own pid 1, so the pid alone says little.
bool lives(pid_t pid, int64_t started) {
  return started != 0 && start_tick(open_proc_directory(pid).get()) == started;
}

// The daemon's sockets must end when the daemon does.
void close_all_but(std::vector<Orphan>& orphans) {
  std::ranges::sort(orphans, {}, [](const Orphan& orphan) { return orphan.lifeline.get(); });
  int next = STDERR_FILENO + 1;
  for (Orphan& orphan : orphans) orphan.lifeline.reset(dup2(orphan.lifeline.release(), next++));
  closefrom(next);
}

Result<> settle_all(const std::vector<Orphan>& orphans, const HandlerSettings& settings) {
  const auto spool = Spool::open(settings.directory);
  if (!spool) return spool.error();
  for (const Orphan& orphan : orphans) {
    auto settled = WatchList(*spool).settle(orphan, *spool, settings.spool, lives);
    if (!settled) return settled;
  }
  return enforce_quota(*spool, settings.spool);
}

}  // namespace

Recovery::Recovery(EventLoop& loop, const HandlerSettings& settings) : settings_(settings) {
  for (Orphan& orphan : WatchList(settings.directory).claim_orphans()) {
    if (orphan.ended()) {
      ended_.push_back(std::move(orphan));
      continue;
    }
    const auto survivor = survivors_.insert(survivors_.end(), {std::move(orphan)});
    survivor->end = loop.while_readable(survivor->orphan.lifeline.get(), [this, survivor] {
      ended_.push_back(std::move(survivor->orphan));
      survivors_.erase(survivor);
      start_executor();
    });
  }
  start_executor();
}

void Recovery::start_executor() {
  if (busy() || ended_.empty()) return;
  executor_ = fork();
  if (executor_ != 0) return ended_.clear();

  prctl(PR_SET_NAME, "epitaph-recover");
  close_all_but(ended_);
  if (const auto settled = settle_all(ended_, settings_); !settled) {
    log_line(settled.error().message + "; the next handler will try again");
  }
  _exit(0);
}

bool Recovery::reaped(pid_t pid) {
  if (pid != executor_) return false;
  executor_ = 0;
  start_executor();
  return true;
}

}  // namespace epitaph
