// The words for a report's parts, the same in every output. Results are not escaped for a terminal.
#pragma once

#include <cstdint>
#include <string>

#include "epitaph/v1/report.pb.h"
#include "schema/signature/crash_site.h"
#include "schema/signature/frames.h"

namespace epitaph {

// "signal", "native_oom" and so on; empty when unspecified or unknown.
std::string kind_name(v1::Report::Kind kind);

// "2025-11-19T10:58:56.000123Z"
std::string rfc3339(int64_t time_us);

// "1.5 GiB"
std::string byte_size(uint64_t bytes);

// "4 min"
std::string duration_text(double seconds);
double seconds_between(int64_t start_us, int64_t end_us);

}  // namespace epitaph
