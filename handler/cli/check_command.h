#pragma once

#include "handler/worker/settings.h"

namespace epitaph {

// Crashes a copy of this program, follows the report as far as the settings lead, and prints a
// line for each step, with what to fix. Returns the exit status.
int check_command(const HandlerSettings& settings);

// What the copy does: starts a second thread, and dereferences null.
[[noreturn]] void test_crash();

}  // namespace epitaph
