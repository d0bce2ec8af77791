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
void close_all_but(std::vector<StaleEntry>& entries) {
  std::ranges::sort(entries, {}, [](const StaleEntry& entry) { return entry.lifeline.get(); });
  int next = STDERR_FILENO + 1;
  for (StaleEntry& entry : entries) entry.lifeline.reset(dup2(entry.lifeline.release(), next++));
  closefrom(next);
}

Result<> recover_all(const std::vector<StaleEntry>& entries, const HandlerSettings& settings) {
  const auto spool = Spool::open(settings.directory);
  if (!spool) return spool.error();
  for (const StaleEntry& entry : entries) {
    auto recovered = WatchList(*spool).recover(entry, *spool, settings.spool, lives);
    if (!recovered) return recovered;
  }
  return enforce_quota(*spool, settings.spool);
}

}  // namespace

Recovery::Recovery(EventLoop& loop, const HandlerSettings& settings) : settings_(settings) {
  for (StaleEntry& entry : WatchList(settings.directory).claim_stale_entries()) {
    if (entry.ended()) {
      ended_.push_back(std::move(entry));
      continue;
    }
    const auto survivor = survivors_.insert(survivors_.end(), {std::move(entry)});
    survivor->end = loop.while_readable(survivor->entry.lifeline.get(), [this, survivor] {
      ended_.push_back(std::move(survivor->entry));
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
  if (const auto recovered = recover_all(ended_, settings_); !recovered) {
    log_line(recovered.error().message + "; the next handler will try again");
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
