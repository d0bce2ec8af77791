// Turns a client's region into the fields of a report. Each part is copied and then validated; one
// that is torn or scribbled on is left out alone, and named in Report.missing.
//
// For a request, in this order:
//   add_cause; stop and unwind; add_state; detach; run_callbacks; add_blobs; release.
// For a death without one: add_state, with no memory.
#pragma once

#include <optional>

#include "handler/region/shared_region.h"

namespace epitaph {

namespace v1 {
class Report;
}

// Sets the kind, the message, the exception's type and, if there was one, the signal: its number,
// code, tid, and fault address or sender. Its names and the rest are the capture's to add.
void add_cause(const ClientRequest& request, v1::Report& report);

// Adds annotations, breadcrumbs, later signals (filled as by add_cause) and, as blobs, the memory
// ranges. Call it once the report has its threads: a thread's annotations go to the one with its
// tid, or to a new one without a stack. `memory` is null when the process is gone.
void add_state(const SharedRegion& region, Memory* memory, v1::Report& report);

// Adds what the callbacks wrote.
void add_blobs(const SharedRegion& region, v1::Report& report);

// The status with which the client exits, if it has told: one that is to be filed or, from the
// farewell on, that of HotSpot's fatal path.
std::optional<int> exit_code(const SharedRegion& region);

}  // namespace epitaph
