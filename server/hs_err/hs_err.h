// HotSpot's fatal error logs as reports. Thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/base/result.h"

namespace epitaph {

inline constexpr size_t kMaxHsErrBytes = size_t{256} << 20;

// One report for each log in a file's content, which may be cut off or have console output around
// it. Each is redacted, has the masked log attached, and has an id that depends on the crash alone.
// `fallback_time_us`, such as the file's modification time, dates a log that states no time.
// Fails, saying why, when there is no log.
Result<std::vector<v1::Report>> parse_hs_err(std::string_view content, int64_t fallback_time_us);

}  // namespace epitaph
