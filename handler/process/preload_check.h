#pragma once

namespace epitaph {

// For a command that is about to start with the client first in LD_PRELOAD. If its loader would
// fail over the client, takes the client out again. Logs that, and any other reason that the
// command will go without it. Call it before starting a thread.
void check_preload(const char* command);

}  // namespace epitaph
