// Where a process that is stuck stands.
#pragma once

#include <string>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/signature/rules.h"

namespace epitaph {

// Whether it was killed during a shutdown, and the report shows which thread held that up.
bool is_stuck_shutdown(const v1::Report& report);

// The threads of a hang's first deadlock, or the one that a safepoint or a shutdown waits for.
std::vector<const v1::Thread*> stuck_threads(const v1::Report& report);

// The innermost frame that is the application's. A thread in Java stands in its Java frames, since
// its native ones can be read in some layouts and not in others. Null when it has no frames.
const v1::Frame* standing_frame(const v1::Report& report, const v1::Thread& thread,
                                const Rules& rules = Rules::built_in());

// "com.acme.Cart.add, com.acme.Stock.take", whichever thread comes first.
std::string standing_places(const v1::Report& report, const Rules& rules);

}  // namespace epitaph
