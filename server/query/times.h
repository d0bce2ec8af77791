#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace epitaph {

// What relative times and dates without a zone are taken against.
struct QueryClock {
  int64_t now_us = 0;
  int32_t utc_offset_seconds = 0;
};

// [start_us, end_us): a whole day for a date, and otherwise one microsecond.
struct Period {
  int64_t start_us = 0;
  int64_t end_us = 0;
};

// "90s", "2h", "1h30m", "1.5h", "3 days": in microseconds.
std::optional<int64_t> parse_duration(std::string_view text);

// A duration before now, "now", "today", "yesterday", "2025-11-19", "2025-11-19 10:58" or RFC 3339.
std::optional<Period> parse_time(std::string_view text, QueryClock clock);

// The start of the day, or of another period of this width, that holds the time.
int64_t align_down(int64_t time_us, int64_t width_us, int32_t utc_offset_seconds);

}  // namespace epitaph
