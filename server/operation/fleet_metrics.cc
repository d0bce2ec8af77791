#include "server/operation/fleet_metrics.h"

#include "server/query/fleet.h"

namespace epitaph {
namespace {

// Each takes seven series.
constexpr size_t kMostReleases = 500;

void sum_the_rest(std::vector<ReleaseHealth>& releases) {
  const ReleaseName others = {"(other)", "(other)"};
  ReleaseHealth rest{others};
  size_t kept = 0;
  const size_t before = releases.size();
  std::erase_if(releases, [&](const ReleaseHealth& release) {
    if (release.name != others && ++kept <= kMostReleases) return false;
    rest.coverage.add(release.coverage);
    rest.exposure.crashes += release.exposure.crashes;
    rest.exposure.hours += release.exposure.hours;
    return true;
  });
  if (releases.size() < before) releases.push_back(rest);
}

}  // namespace

std::vector<Gauge> fleet_gauges(Reader& reader) {
  const int64_t now = now_us();
  auto releases = survey_fleet(reader, {.now_us = now, .since_us = now - kDayUs, .until_us = now});
  sum_the_rest(releases);

  std::vector<Gauge> gauges;
  const auto add = [&](const char* name, const char* help, auto value_of,
                       std::string_view state = "") {
    for (const ReleaseHealth& release : releases) {
      gauges.push_back({name,
                        help,
                        static_cast<double>(value_of(release)),
                        {{"service", release.name.service}, {"release", release.name.release}}});
      if (!state.empty()) gauges.back().labels.push_back({"state", std::string(state)});
    }
  };
  for (const WatchState state :
       {WatchState::kWatching, WatchState::kIdle, WatchState::kSilent, WatchState::kBacklogged}) {
    add(
        "epitaph_fleet_handlers", "Handlers, by what their heartbeats say.",
        [&](const ReleaseHealth& release) { return release.coverage[state]; }, name_of(state));
  }
  add("epitaph_fleet_processes", "Processes under handlers that are heard from.",
      [](const ReleaseHealth& release) { return release.coverage.processes; });
  add("epitaph_fleet_day_process_hours", "Process-hours that were watched in the last 24 hours.",
      [](const ReleaseHealth& release) { return release.exposure.hours; });
  add("epitaph_fleet_day_crashes", "Crashes in those process-hours.",
      [](const ReleaseHealth& release) { return release.exposure.crashes; });
  return gauges;
}

}  // namespace epitaph
