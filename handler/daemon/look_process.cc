#include "handler/daemon/look_process.h"

#include <csignal>

namespace epitaph {

void LookProcess::start(const Subject& subject, const std::function<void(int)>& run,
                        std::function<void()> on_answer) {
  fork_ = fork_with_channel(run);
  if (!is_running()) return;
  looks_.pids.insert(fork_.pid);
  if (!send_job(fork_.channel.get(), {}, subject)) return end();
  answer_ = looks_.loop.while_readable(fork_.channel.get(), std::move(on_answer));
}

void LookProcess::end() {
  if (looks_.pids.contains(fork_.pid)) kill(fork_.pid, SIGKILL);
  answer_.reset();
  fork_ = {};
}

}  // namespace epitaph
