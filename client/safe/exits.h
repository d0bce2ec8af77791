// A service that exits with a status other than zero asks for a report, as late as it can, so that
// a crash in one of its exit handlers is the only report.
#pragma once

#include <stddef.h>

#include "schema/handoff/region.h"

namespace epitaph::client {

// For a service that has connected.
void offer_exit_record(bool is_origin);
// Whatever status the process ends with is not to be filed.
void decline_exit_record();

// Whether an exit with that status is to be filed. It makes no system call in a sandbox.
bool is_bad_exit(int status);
// `caller` may be null, and otherwise lasts until the process ends. The first call counts.
void note_exit(int status, const handoff::Context* caller);
// Asks for the report of the exit that has been noted, once.
void report_exit();

// Keeps the end of what a JVM and its launcher print as they start, which says why they gave up.
void hear_start(const char* text, size_t size);

}  // namespace epitaph::client
