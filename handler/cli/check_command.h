#pragma once

#include "handler/cli/test_crash.h"
#include "handler/worker/settings.h"

namespace epitaph {

// Crashes a copy of this program, follows the report as far as the settings lead, and prints a
// line for each step, with what to fix. Returns the exit status.
int check_command(const HandlerSettings& settings);

}  // namespace epitaph
