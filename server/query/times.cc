#include "server/query/times.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <string>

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

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool take(std::string_view& text, std::string_view one_of) {
  const bool found = !text.empty() && one_of.find(text[0]) != one_of.npos;
  text.remove_prefix(found);
  return found;
}

bool take_number(std::string_view& text, size_t least, size_t most, int& number) {
  size_t count = 0;
  for (number = 0; count < std::min(most, text.size()) && is_digit(text[count]); ++count) {
    number = number * 10 + (text[count] - '0');
  }
  text.remove_prefix(count);
  return count >= least;
}

// Microseconds since midnight.
std::optional<int64_t> take_time_of_day(std::string_view& text) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!take_number(text, 1, 2, hour) || !take(text, ":") || !take_number(text, 2, 2, minute) ||
      (take(text, ":") && !take_number(text, 2, 2, second)) || hour > 23 || minute > 59 ||
      second > 60) {
    return std::nullopt;
  }
  int64_t time_us = (hour * 3600 + minute * 60 + second) * kSecondUs;
  if (take(text, ".")) {
    int digit = 0;
    for (int64_t scale = kSecondUs / 10; take_number(text, 1, 1, digit); scale /= 10) {
      time_us += digit * scale;
    }
  }
  return time_us;
}

// Seconds east of UTC, from all of the text.
std::optional<int> parse_zone(std::string_view text, int otherwise) {
  text = trimmed(text);
  if (text.empty()) return otherwise;
  if (text == "z" || text == "utc") return 0;
  const int sign = text.starts_with('-') ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!take(text, "+-") || !take_number(text, 2, 2, hours)) return std::nullopt;
  take(text, ":");
  if (!text.empty() && !take_number(text, 2, 2, minutes)) return std::nullopt;
  if (!text.empty() || hours > 23 || minutes > 59) return std::nullopt;
  return sign * (hours * 3600 + minutes * 60);
}

std::optional<Period> parse_date(std::string_view text, int32_t utc_offset_seconds) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!take_number(text, 4, 4, year) || !take(text, "-/") || !take_number(text, 1, 2, month) ||
      !take(text, "-/") || !take_number(text, 1, 2, day)) {
    return std::nullopt;
  }
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  const int64_t midnight = std::chrono::sys_days(date).time_since_epoch().count() * kDayUs;
  if (text.empty()) {
    const int64_t start = midnight - utc_offset_seconds * kSecondUs;
    return Period{start, start + kDayUs};
  }
  const auto time_of_day = take(text, "t _") ? take_time_of_day(text) : std::nullopt;
  const auto zone = parse_zone(text, utc_offset_seconds);
  if (!time_of_day || !zone) return std::nullopt;
  const int64_t instant = midnight + *time_of_day - *zone * kSecondUs;
  return Period{instant, instant + 1};
}

}  // namespace

std::optional<int64_t> parse_duration(std::string_view text) {
  const std::string lower = lower_case(text);
  double seconds = 0;
  std::string_view rest = trimmed(lower);
  do {
    double count = 0;
    if (rest.empty() || !is_digit(rest[0])) return std::nullopt;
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

std::optional<Period> parse_time(std::string_view text, QueryClock clock) {
  const std::string lower = lower_case(trimmed(text));
  const int64_t today = align_down(clock.now_us, kDayUs, clock.utc_offset_seconds);
  if (lower == "today") return Period{today, today + kDayUs};
  if (lower == "yesterday") return Period{today - kDayUs, today};
  std::string_view duration = lower == "now" ? std::string_view("0s") : lower;
  if (duration.ends_with("ago")) duration.remove_suffix(3);
  if (const auto ago = parse_duration(duration)) {
    return Period{clock.now_us - *ago, clock.now_us - *ago + 1};
  }
  return parse_date(lower, clock.utc_offset_seconds);
}

int64_t align_down(int64_t time_us, int64_t width_us, int32_t utc_offset_seconds) {
  const int64_t local = time_us + utc_offset_seconds * kSecondUs;
  return time_us - (local % width_us + width_us) % width_us;
}

}  // namespace epitaph
