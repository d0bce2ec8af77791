#include "server/query/times.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "schema/text/text.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

struct Unit {
  std::string_view names;
  int64_t seconds;
};
constexpr std::array<Unit, 7> kUnits = {{{" s sec secs second seconds ", 1},
                                         {" m min mins minute minutes ", 60},
                                         {" h hr hrs hour hours ", 3600},
                                         {" d day days ", 86'400},
                                         {" w week weeks ", 7 * 86'400},
                                         {" mo month months ", 30 * 86'400},
                                         {" y year years ", 365 * 86'400}}};
constexpr double kLongestSeconds = 1000.0 * 365 * 86'400;

// Abseil would also take a path, and remembers every name that it is asked for.
bool load_zone(const std::string& name, absl::TimeZone& zone) {
  static const RE2 kName(R"([A-Z][\w+-]*(/[\w+-]+)*)");
  std::error_code ignored;
  return RE2::FullMatch(name, kName) &&
         std::filesystem::is_regular_file("/usr/share/zoneinfo/" + name, ignored) &&
         absl::LoadTimeZone(name, &zone);
}

Period whole_day(absl::CivilDay day, absl::TimeZone zone) {
  return {absl::ToUnixMicros(absl::FromCivil(day, zone)),
          absl::ToUnixMicros(absl::FromCivil(day + 1, zone)), true};
}

std::optional<Period> parse_date(const std::string& lower, absl::TimeZone zone) {
  static const RE2 kDate(
      R"((\d{4})[-/](\d\d?)[-/](\d\d?))"
      R"((?:[t _](\d\d?:\d\d)(:\d\d(?:\.\d*)?)? *(z|utc|[+-]\d\d(?::?\d\d)?)?)?)");
  std::string year;
  std::string month;
  std::string day;
  std::string minute;
  std::string second;
  std::string offset;
  if (!RE2::FullMatch(lower, kDate, &year, &month, &day, &minute, &second, &offset)) return {};
  const std::string text =
      fmt::format("{}-{}-{} {}{} {}", year, month, day, minute.empty() ? "12:00" : minute,
                  second.empty() ? ":00" : second, offset == "utc" ? "z" : offset);
  absl::Time time;
  if (!absl::ParseTime(offset.empty() ? "%Y-%m-%d %H:%M:%E*S" : "%Y-%m-%d %H:%M:%E*S %Ez", text,
                       zone, &time, nullptr)) {
    return std::nullopt;
  }
  if (minute.empty()) return whole_day(absl::ToCivilDay(time, zone), zone);
  return Period{absl::ToUnixMicros(time), absl::ToUnixMicros(time) + 1, offset.empty()};
}

}  // namespace

QueryClock::QueryClock(int64_t now, const std::string& zone_name, int32_t utc_offset_seconds)
    : now_us(now), is_zone_known(load_zone(zone_name, zone)) {
  if (!is_zone_known) zone = absl::FixedTimeZone(utc_offset_seconds);
  is_zone_known |= zone_name.empty();
}

std::optional<int64_t> parse_duration(std::string_view text) {
  const std::string lower = lower_case(text);
  double seconds = 0;
  std::string_view rest = trimmed(lower);
  do {
    double count = 0;
    if (rest.empty() || rest[0] < '0' || rest[0] > '9') return std::nullopt;
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), count, std::chars_format::fixed);
    rest = trimmed(rest.substr(end - rest.data()));
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789 "));
    const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& candidate) {
      return candidate.names.find(" " + std::string(name) + " ") != std::string_view::npos;
    });
    if (error != std::errc() || unit == kUnits.end()) return std::nullopt;
    seconds += count * static_cast<double>(unit->seconds);
    rest = trimmed(rest.substr(name.size()));
  } while (!rest.empty());
  if (seconds > kLongestSeconds) return std::nullopt;
  return static_cast<int64_t>(seconds * kSecondUs);
}

std::optional<Period> parse_time(std::string_view text, const QueryClock& clock) {
  const std::string lower = lower_case(trimmed(text));
  const absl::CivilDay today = absl::ToCivilDay(absl::FromUnixMicros(clock.now_us), clock.zone);
  if (lower == "today") return whole_day(today, clock.zone);
  if (lower == "yesterday") return whole_day(today - 1, clock.zone);
  std::string_view duration = lower == "now" ? std::string_view("0s") : lower;
  if (duration.ends_with("ago")) duration.remove_suffix(3);
  if (const auto ago = parse_duration(duration)) {
    return Period{clock.now_us - *ago, clock.now_us - *ago + 1};
  }
  return parse_date(lower, clock.zone);
}

std::optional<Period> parse_future_time(std::string_view text, const QueryClock& clock) {
  if (lower_case(trimmed(text)) == "tomorrow") {
    return whole_day(absl::ToCivilDay(absl::FromUnixMicros(clock.now_us), clock.zone) + 1,
                     clock.zone);
  }
  if (const auto ahead = parse_duration(text))
    return Period{clock.now_us + *ahead, clock.now_us + *ahead + 1};
  return parse_time(text, clock);
}

}  // namespace epitaph
