// Which thread a hang turns on. These work on a report, and make no system calls.
#pragma once

#include "epitaph/v1/report.pb.h"

namespace epitaph {

// Each marks the thread as the crashed one and puts it first, if the report shows which it is.

// The one that a JVM's safepoint waits for.
void mark_safepoint_holder(v1::Report& report);

// The one that a shutdown waits for: a JVM's hook, or a native program's main thread. Returns it.
const v1::Thread* mark_stuck_shutdown(v1::Report& report);

}  // namespace epitaph
