#pragma once

#include "handler/worker/settings.h"

namespace epitaph {

// The life of a worker process, from just after the fork: waits for one job on `channel`, files
// its report, and exits. Without a job, it exits when the daemon does.
[[noreturn]] void run_worker(int channel, const HandlerSettings& settings, bool rehearse);

}  // namespace epitaph
