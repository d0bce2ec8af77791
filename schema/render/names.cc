#include "schema/render/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {

std::string kind_name(v1::Report::Kind kind) {
  return kind ? lower_case(v1::Report::Kind_Name(kind)) : "";
}

std::string rfc3339(int64_t time_us) {
  constexpr int64_t kSecond = 1'000'000;
  constexpr int64_t kEndOfYear9999 = 253'402'300'800 * kSecond - 1;
  time_us = std::clamp<int64_t>(time_us, 0, kEndOfYear9999);
  const time_t seconds = time_us / kSecond;
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, time_us % kSecond);
}

std::string byte_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; size >= 1024; size /= 1024) ++unit;
  return fmt::format("{:.1f} {}iB", size, *unit);
}

std::string duration_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 48 * 3600) return fmt::format("{:.1f} h", seconds / 3600);
  return fmt::format("{:.1f} days", seconds / 86400);
}

double seconds_between(int64_t start_us, int64_t end_us) {
  return (static_cast<double>(end_us) - static_cast<double>(start_us)) / 1e6;
}

std::string report_title(const v1::Report& report) {
  return CrashSite(report, Rules::built_in()).title();
}

}  // namespace epitaph
