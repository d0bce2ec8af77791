// Which of many threads a reader wants first, and how their names fit in a column.
#pragma once

#include <string>
#include <vector>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

// In the order in which they are listed.
enum class Activity { kWaitsForLock, kRuns, kWaitsInApplication, kIdle, kUnknown };

Activity activity_of(const v1::Report& report, const v1::Thread& thread);

// Each name in at most `width` bytes. A long one keeps its start, and the place where it differs
// from the name that is most like it.
std::vector<std::string> distinct_names(const std::vector<std::string>& names, size_t width);

}  // namespace epitaph
