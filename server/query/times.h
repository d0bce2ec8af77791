#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace epitaph {

// What relative times and dates without a zone are taken against.
struct QueryClock {
  // By the zone's name, such as "Europe/Berlin", or without one by its offset east of UTC.
  QueryClock(int64_t now, const std::string& zone_name, int32_t utc_offset_seconds);

  int64_t now_us;
  absl::TimeZone zone;  // the offset, if the name is not known here
  bool is_zone_known;
};

// [start_us, end_us): a whole day for a date, and otherwise one microsecond.
struct Period {
  int64_t start_us = 0;
  int64_t end_us = 0;
  bool is_local = false;  // whether it depends on the clock's zone
};

// "90s", "2h", "1h30m", "1.5h", "3 days": in microseconds.
std::optional<int64_t> parse_duration(std::string_view text);

// A duration before now, "now", "today", "yesterday", "2025-11-19", "2025-11-19 10:58" or RFC 3339.
std::optional<Period> parse_time(std::string_view text, const QueryClock& clock);

// When something is to end: a duration from now, "tomorrow", a date or a time.
std::optional<Period> parse_future_time(std::string_view text, const QueryClock& clock);

}  // namespace epitaph
