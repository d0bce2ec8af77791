// The events that heartbeats, and their absence, give rise to.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/alerts/routing.h"
#include "server/query/fleet_search.h"

namespace epitaph {
namespace {

using enum EventType;

// What ends in good order after less than this is taken for a job.
constexpr int64_t kLongRunningUs = kDayUs;

bool wants_coverage(const Route& route) {
  return route.events.contains(kCoverageStopped) || route.events.contains(kCoverageResumed);
}

// The handlers that are a route's business. One that asks only for some crashes has none.
std::optional<Filter> watches_of(Reader& reader, const Route& route) {
  FleetSearch search;
  if (!compile_fleet_query(reader, route.query, {now_us(), "", 0}, search)) return std::nullopt;
  const bool only_leaves_out =
      std::ranges::all_of(split_query(route.query).words, &QueryWord::negated);
  if (search.watches.is_everything() && !search.crashes.is_everything() && !only_leaves_out)
    return std::nullopt;
  return search.watches;
}

std::map<std::string, Coverage> coverage_by_service(Reader& reader, const Filter& watches,
                                                    int64_t now) {
  std::map<std::string, Coverage> services;
  for (const auto& [name, coverage] : reader.coverage(watches, now))
    services[name.service].add(coverage);
  for (const auto& [service, time_us] :
       AlertReader(reader).long_watches_ended(watches, kLongRunningUs)) {
    services[service].add({.heard_us = time_us});
  }
  services.erase("");
  return services;
}

uint64_t covering(const Coverage& coverage) {
  return coverage[WatchState::kWatching] + coverage[WatchState::kBacklogged];
}

std::string for_url(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    encoded += absl::ascii_isalnum(c) || c == '-' || c == '_' ? std::string(1, static_cast<char>(c))
                                                              : fmt::format("%{:02X}", c);
  }
  return encoded;
}

std::string why_uncovered(const Coverage& coverage) {
  const uint64_t silent = coverage[WatchState::kSilent];
  const uint64_t idle = coverage[WatchState::kIdle];
  std::vector<std::string> reasons;
  if (silent) reasons.push_back(counted(silent, "handler has", "handlers have") + " gone silent.");
  if (idle)
    reasons.push_back(counted(idle, "sidecar has", "sidecars have") + " no process connected.");
  if (reasons.empty()) return "Its handlers have ended, and none has taken their place.";
  return fmt::format("{}", fmt::join(reasons, " "));
}

Event event_of(const std::string& service, const Coverage& coverage,
               const std::vector<WatchRecord>& examples, int64_t now,
               const std::string& dashboard) {
  const bool is_back = covering(coverage) > 0;
  Event event{.type = is_back ? kCoverageResumed : kCoverageStopped,
              .id = fmt::format("{}-{}", id_from(fmt::format("{} {}", now, service)),
                                is_back ? "resumed" : "stopped"),
              .time_us = now,
              .service = service};
  event.title = event.summary = fmt::format("Crashes of {} are {}", for_terminal(service),
                                            is_back ? "reported again" : "no longer reported");
  if (!dashboard.empty()) {
    event.url =
        fmt::format("{}/fleet?q={}", dashboard, for_url("service:" + quoted_for_query(service)));
  }
  if (is_back) {
    event.handlers = covering(coverage);
    event.details = counted(event.handlers, "handler watches", "handlers watch") + " it.";
    return event;
  }
  event.handlers = coverage[WatchState::kSilent] + coverage[WatchState::kIdle];
  event.cause = coverage[WatchState::kSilent] ? "silent" : event.handlers ? "idle" : "ended";
  event.details = fmt::format("{} Last heard {} ago.", why_uncovered(coverage),
                              duration_text(seconds_between(coverage.heard_us, now)));
  for (const WatchRecord& watch : examples) {
    event.release = watch.release;
    event.host = watch.host;
    event.pod = watch.pod;
    event.pod_namespace = watch.pod_namespace;
    event.node = watch.node;
    event.details += fmt::format("\nOne of them: {}.", place_of(event));
  }
  return event;
}

}  // namespace

int64_t CoverageWatch::period_us() const {
  int64_t period = 30 * kSecondUs;
  for (const Route& route : settings_.routes) period = std::min(period, route.coverage_wait_us / 4);
  return std::max(period, kSecondUs / 2);
}

Decisions CoverageWatch::check(Reader& reader) {
  const int64_t now = now_us();
  Decisions decisions;
  std::map<std::string, int64_t> still_noticed;
  for (const Route& route : settings_.routes) {
    const auto watches = wants_coverage(route) ? watches_of(reader, route) : std::nullopt;
    if (!watches) continue;
    for (const auto& [service, coverage] : coverage_by_service(reader, *watches, now)) {
      const std::string key = mark_key(route, kCoverageStopped, service);
      const bool is_covered = covering(coverage) > 0;
      const bool is_announced = AlertReader(reader).mark(key).has_value();
      if (is_covered != is_announced) continue;
      if (!is_covered) {
        still_noticed[key] = noticed_us_.try_emplace(key, now).first->second;
        if (now - still_noticed[key] < route.coverage_wait_us) continue;
      }
      decisions.marks[key] = is_covered ? std::nullopt : std::optional(AlertMark{now});
      const Filter own = *watches && Filter::field(Field::kService, {literal_glob(service)});
      const Event event =
          event_of(service, coverage, reader.watches(own, now, {}, 1), now, settings_.dashboard);
      if (route.events.contains(event.type)) decisions.send(route.destination, event);
    }
  }
  noticed_us_ = std::move(still_noticed);
  return decisions;
}

}  // namespace epitaph
