#include "server/query/fleet.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/query/answers.h"
#include "server/query/paging.h"

namespace epitaph {
namespace {

using Response = v1::GetFleetResponse;

constexpr size_t kMostReleases = 1000;
// A crash has its host's time, and a watch the server's.
constexpr int64_t kClockSlackUs = 60 * kSecondUs;
// A start script that soon becomes its service is not worth a row.
constexpr double kLeastHours = 1.0 / 3600;

// An imported log or a core may be from a process that no handler watched.
constexpr std::string_view kCountedCrashes = "source:live -kind:snapshot";
Filter counted_crashes() {
  return Filter::field(Field::kSource, {"live"}) && !Filter::field(Field::kKind, {"snapshot"});
}

void add_rates(Reader& reader, const FleetSearch& search,
               std::map<ReleaseName, ReleaseHealth>& releases) {
  std::map<ReleaseName, int64_t> starts;
  for (const auto& [name, time] :
       reader.process_time(search.watches, search.since_us, search.until_us, search.now_us)) {
    ReleaseHealth& release = releases[name];
    release.heard_us = std::max(release.heard_us, time.last_us);
    release.exposure.hours = time.hours;
    release.counted_since_us = std::max(search.since_us, time.first_us - kClockSlackUs);
    starts[name] = release.counted_since_us;
  }
  const Filter crashes = Filter::all_of(
      {reader.during(search.since_us, search.until_us), counted_crashes(), search.crashes});
  for (const auto& [name, count] : reader.crashes_since(crashes, starts)) {
    releases[name].exposure.crashes = count;
  }
  std::map<std::string, Exposure> services;
  for (const auto& [name, release] : releases) {
    services[name.service].crashes += release.exposure.crashes;
    services[name.service].hours += release.exposure.hours;
  }
  for (auto& [name, release] : releases) {
    const Exposure& all = services[name.service];
    release.others = {all.crashes - release.exposure.crashes, all.hours - release.exposure.hours};
  }
}

std::string term(std::string_view key, const std::string& value) {
  return value.empty() ? fmt::format("-{}:*", key)
                       : fmt::format("{}:{}", key, quoted_for_query(value));
}

void describe(const Coverage& coverage, Response::Coverage& message) {
  message.set_processes(coverage.processes);
  message.set_watching(coverage[WatchState::kWatching]);
  message.set_idle(coverage[WatchState::kIdle]);
  message.set_silent(coverage[WatchState::kSilent]);
  message.set_backlogged(coverage[WatchState::kBacklogged]);
}

void describe(const ReleaseHealth& release, std::string_view query, Response::Release& message) {
  message.set_service(release.name.service);
  message.set_release(release.name.release);
  describe(release.coverage, *message.mutable_coverage());
  message.set_last_heard_us(release.heard_us);
  if (release.exposure.hours <= 0) return;
  message.set_process_hours(release.exposure.hours);
  message.set_crashes(release.exposure.crashes);
  const Rate rate = rate_of(release.exposure);
  message.set_rate(rate.value);
  message.set_rate_low(rate.low);
  message.set_rate_high(rate.high);
  if (crashes_more(release.exposure, release.others)) message.set_comparison("worse");
  if (crashes_more(release.others, release.exposure)) message.set_comparison("better");
  message.set_crashes_query(fmt::format(
      "{} {} {} since:{}{}", term("service", release.name.service),
      term("release", release.name.release), kCountedCrashes, rfc3339(release.counted_since_us),
      trimmed(query).empty() ? "" : fmt::format(" AND ({})", query)));
}

void describe(const WatchRecord& watch, Response::Watch& message) {
  message.set_state(std::string(name_of(watch.state)));
  message.set_service(watch.service);
  message.set_release(watch.release);
  message.set_host(watch.host);
  message.set_pod(watch.pod);
  message.set_pod_namespace(watch.pod_namespace);
  message.set_node(watch.node);
  message.set_processes(watch.processes);
  message.set_since_us(watch.since_us);
  message.set_last_heard_us(watch.heard_us);
  message.set_handler(watch.handler);
  message.set_version(watch.version);
  message.set_spool_reports(watch.spool_reports);
  message.set_spool_bytes(watch.spool_bytes);
  message.set_spool_oldest_us(watch.spool_oldest_us);
  message.set_spool_rejected(watch.spool_rejected);
}

// No stored text has a NUL.
std::string token_of(const WatchPlace& place) {
  return absl::WebSafeBase64Escape(fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}{5}{0}{6}", '\0',
                                               place.state, place.service, place.release,
                                               place.host, place.handler, place.number));
}

std::optional<WatchPlace> place_of(const std::string& token) {
  std::string text;
  if (!absl::WebSafeBase64Unescape(token, &text) || valid_utf8(text) != text) return std::nullopt;
  const std::vector<std::string> parts = absl::StrSplit(text, '\0');
  if (parts.size() != 6) return std::nullopt;
  WatchPlace place{0, parts[1], parts[2], parts[3], parts[4]};
  const bool sound =
      absl::SimpleAtoi(parts[0], &place.state) && absl::SimpleAtoi(parts[5], &place.number);
  return sound ? std::optional(place) : std::nullopt;
}

void add_releases(std::vector<ReleaseHealth> releases, std::string_view query, Response& response) {
  Coverage all;
  for (const ReleaseHealth& release : releases) all.add(release.coverage);
  describe(all, *response.mutable_coverage());
  response.set_release_count(releases.size());
  releases.resize(std::min(releases.size(), kMostReleases));
  std::ranges::sort(releases, {}, &ReleaseHealth::name);
  for (const ReleaseHealth& release : releases) describe(release, query, *response.add_releases());
}

}  // namespace

std::vector<ReleaseHealth> survey_fleet(Reader& reader, const FleetSearch& search) {
  std::map<ReleaseName, ReleaseHealth> by_name;
  for (const auto& [name, coverage] : reader.coverage(search.watches, search.now_us)) {
    by_name[name] = {.coverage = coverage, .heard_us = coverage.heard_us};
  }
  if (search.has_rates) add_rates(reader, search, by_name);
  std::vector<ReleaseHealth> releases;
  for (auto& [name, release] : by_name) {
    release.name = name;
    if (release.coverage.heard_us || release.exposure.crashes ||
        release.exposure.hours >= kLeastHours) {
      releases.push_back(std::move(release));
    }
  }
  std::ranges::stable_sort(releases, std::greater(), [](const ReleaseHealth& release) {
    const Coverage& coverage = release.coverage;
    const bool has_trouble = coverage[WatchState::kSilent] || coverage[WatchState::kIdle] ||
                             coverage[WatchState::kBacklogged];
    return std::tuple(has_trouble, coverage.processes, release.heard_us);
  });
  return releases;
}

Status answer(Reader& reader, const v1::GetFleetRequest& request, Response& response) {
  FleetSearch search;
  if (Status sound = compile_fleet_query(reader, request.query(), clock_of(request), search);
      !sound) {
    return sound;
  }
  const auto after = place_of(request.page_token());
  if (!after && !request.page_token().empty()) {
    return Status::invalid("the page token is not one that this server gave out");
  }
  const size_t limit = bounded(request.limit(), 50, 1000);
  auto watches = reader.watches(search.watches, search.now_us, after, request.offset() + limit + 1);
  watches.erase(watches.begin(),
                watches.begin() + std::min<int64_t>(request.offset(), std::ssize(watches)));
  if (watches.size() > limit) {
    watches.pop_back();
    response.set_next_page_token(token_of(watches.back().place()));
  }
  for (const WatchRecord& watch : watches) describe(watch, *response.add_watches());
  if (after) return {};
  add_releases(survey_fleet(reader, search), request.query(), response);
  response.set_has_rates(search.has_rates);
  response.set_since_us(search.since_us);
  response.set_until_us(search.until_us);
  return {};
}

}  // namespace epitaph
