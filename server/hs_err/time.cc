#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "schema/fields/missing.h"
#include "schema/text/text.h"
#include "server/hs_err/pattern.h"
#include "server/hs_err/sections.h"

namespace epitaph::hs_err {
namespace {

struct Zone {
  std::string_view name;
  int minutes_east;
};

// Abbreviations with one common meaning. CST and IST have several.
constexpr std::array kZones = std::to_array<Zone>({
    {"UTC", 0},     {"GMT", 0},     {"WET", 0},    {"Coordinated Universal Time", 0},
    {"WEST", 60},   {"BST", 60},    {"CET", 60},   {"MET", 60},
    {"WAT", 60},    {"CEST", 120},  {"MEST", 120}, {"EET", 120},
    {"SAST", 120},  {"CAT", 120},   {"EEST", 180}, {"IDT", 180},
    {"MSK", 180},   {"EAT", 180},   {"PKT", 300},  {"WIB", 420},
    {"HKT", 480},   {"SGT", 480},   {"AWST", 480}, {"JST", 540},
    {"KST", 540},   {"ACST", 570},  {"AEST", 600}, {"ACDT", 630},
    {"AEDT", 660},  {"NZST", 720},  {"NZDT", 780}, {"BRT", -180},
    {"ADT", -180},  {"EDT", -240},  {"EST", -300}, {"CDT", -300},
    {"MDT", -360},  {"MST", -420},  {"PDT", -420}, {"PST", -480},
    {"AKDT", -480}, {"AKST", -540}, {"HST", -600},
});

// Windows names a zone in full, with "Daylight" or "Summer" for "Standard" while its clocks are an
// hour ahead. Zones whose offset has changed since JDK 9 are left out.
constexpr std::array kWindowsZones = std::to_array<Zone>({
    {"GMT", 0},
    {"Greenwich", 0},
    {"W. Europe", 60},
    {"Romance", 60},
    {"Central Europe", 60},
    {"Central European", 60},
    {"W. Central Africa", 60},
    {"E. Europe", 120},
    {"FLE", 120},
    {"GTB", 120},
    {"Egypt", 120},
    {"South Africa", 120},
    {"Jerusalem", 120},
    {"Israel", 120},
    {"Russian", 180},
    {"Russia TZ 2", 180},
    {"Turkey", 180},
    {"Belarus", 180},
    {"Arab", 180},
    {"Arabic", 180},
    {"E. Africa", 180},
    {"Iran", 210},
    {"Arabian", 240},
    {"Pakistan", 300},
    {"India", 330},
    {"Sri Lanka", 330},
    {"Nepal", 345},
    {"Bangladesh", 360},
    {"SE Asia", 420},
    {"China", 480},
    {"Taipei", 480},
    {"Singapore", 480},
    {"Malay Peninsula", 480},
    {"W. Australia", 480},
    {"Tokyo", 540},
    {"Korea", 540},
    {"AUS Central", 570},
    {"Cen. Australia", 570},
    {"AUS Eastern", 600},
    {"E. Australia", 600},
    {"Tasmania", 600},
    {"New Zealand", 720},
    {"E. South America", -180},
    {"Argentina", -180},
    {"SA Eastern", -180},
    {"Newfoundland", -210},
    {"Atlantic", -240},
    {"SA Western", -240},
    {"Pacific SA", -240},
    {"Eastern", -300},
    {"US Eastern", -300},
    {"SA Pacific", -300},
    {"Central", -360},
    {"Central America", -360},
    {"Canada Central", -360},
    {"Mountain", -420},
    {"US Mountain", -420},
    {"Pacific", -480},
    {"Alaskan", -540},
    {"Hawaiian", -600},
});

std::optional<int> minutes_east(std::string_view zone) {
  static const Pattern numeric(R"(^([+-])(\d\d):?(\d\d)?$)");
  std::string sign;
  int hours = 0;
  std::string minutes;
  if (numeric.find(zone, &sign, &hours, &minutes)) {
    return (sign == "-" ? -1 : 1) * (hours * 60 + (minutes.empty() ? 0 : std::stoi(minutes)));
  }
  static const Pattern in_full(R"(^(.+) (Standard|Daylight|Summer) Time(?: \(Mexico\))?$)");
  if (std::string name, season; in_full.find(zone, &name, &season)) {
    const auto* known = std::ranges::find(kWindowsZones, name, &Zone::name);
    if (known != kWindowsZones.end()) return known->minutes_east + (season == "Standard" ? 0 : 60);
  }
  const auto* known = std::ranges::find(kZones, zone, &Zone::name);
  return known == kZones.end() ? std::nullopt : std::optional(known->minutes_east);
}

}  // namespace

void read_time(const Log& log, int64_t fallback_time_us, v1::Report& report) {
  static const Pattern elapsed(R"(elapsed time: (\d{1,9}(?:\.\d+)?) seconds)");
  // JDK 9 moved the time from the last lines to the summary.
  const std::string_view summary = log.value("Time:");
  const std::string text(summary.empty() ? log.value("time:") : summary);
  std::tm local{};
  const char* rest = strptime(text.c_str(), "%a %b %d %H:%M:%S %Y", &local);
  if (!rest) {
    report.set_time_us(fallback_time_us);
    add_missing(report, "time", "the log states none, so this is the file's");
    return;
  }
  std::string_view zone = rest;
  zone =
      summary.empty() ? log.value("timezone:") : trimmed(zone.substr(0, zone.find("elapsed time")));
  const std::optional<int> offset = minutes_east(zone);
  if (!offset) {
    add_missing(report, "time zone",
                fmt::format("the log's local time is taken as UTC, since {}",
                            zone.empty()
                                ? "it names no zone"
                                : fmt::format("\"{}\" gives no certain offset", valid_utf8(zone))));
  }
  report.set_time_us((timegm(&local) - offset.value_or(0) * int64_t{60}) * 1'000'000);

  const Log::Lines last = log.from("elapsed time:");
  if (double seconds = 0; elapsed.find(last.empty() ? summary : last[0], &seconds)) {
    report.mutable_process()->set_start_time_us(report.time_us() -
                                                static_cast<int64_t>(seconds * 1e6));
  }
}

}  // namespace epitaph::hs_err
