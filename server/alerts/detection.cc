#include "server/alerts/detection.h"

#include <fmt/core.h>

#include <algorithm>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/grouping/release_order.h"

namespace epitaph {
namespace {

using enum EventType;

constexpr int64_t kUsualSpanUs = 7 * kDayUs;
// A spike that goes on is announced again when it has grown by this much.
constexpr int64_t kGrowth = 10;

GroupPart service_of(const ReportRecord& report) { return {report.group, report[Field::kService]}; }
GroupPart release_of(const ReportRecord& report) {
  return {report.group, report[Field::kService], report[Field::kRelease]};
}
GroupPart since_regression(const ReportRecord& report, const GroupRecord& group) {
  return {group.id, report[Field::kService], report[Field::kRelease], group.state_time_us};
}

// Whether this crash would have made its group regress, had another not come first.
bool shows_regression(const ReportRecord& report, const GroupRecord& group, bool is_new_release) {
  const std::string& release = report[Field::kRelease];
  if (group.resolved_in.empty() || release.empty()) return report.time_us > group.state_time_us;
  const auto older = precedes(release, group.resolved_in);
  return release == group.resolved_in || (older ? !*older : is_new_release);
}

class Detector {
 public:
  Detector(AlertReader& past, const Route& route, const Filter& filter, Decisions& decisions)
      : past_(past), route_(route), filter_(filter), decisions_(decisions) {}

  void find_firsts(std::span<const RoutedReport> reports) {
    GroupParts asked;
    for (const auto& [report, arrival, group] : reports) {
      asked.insert({service_of(report), release_of(report)});
      if (may_have_missed_regression(group)) asked.insert(since_regression(report, group));
    }
    GroupParts known = past_.routed(filter_, asked);
    const std::string among =
        route_.query.empty() ? "" : ", of those that match " + for_terminal(route_.query);
    for (const auto& [report, arrival, group] : reports) {
      if (arrival == Arrival::kMoreCrashes) continue;
      const bool in_service = is_first(known, service_of(report), group);
      const bool in_release = is_first(known, release_of(report), group);
      if (group.state == GroupState::kIgnored) continue;
      const bool is_back =
          arrival == Arrival::kRegression ||
          (may_have_missed_regression(group) && shows_regression(report, group, in_release) &&
           known.insert(since_regression(report, group)).second);
      if (arrival == Arrival::kNewGroup) {
        if (wants(kNewGroup)) add(kNewGroup, report, {group.id}, " so far");
      } else if (is_back && wants(kRegression) && mark_regression(group, arrival)) {
        add(kRegression, report, {.group = group.id, .since_us = report.time_us},
            group.resolved_in.empty() || in_service
                ? " since it was resolved"
                : ", though it was resolved in " + for_terminal(group.resolved_in));
      } else if (in_service && wants(kFirstInService) && is_news(report)) {
        add(kFirstInService, report, service_of(report), " in this service" + among);
      } else if (in_release && wants(kFirstInRelease) && is_news(report) &&
                 !report[Field::kRelease].empty() && group.state != GroupState::kResolved) {
        add(kFirstInRelease, report, release_of(report), " in this release" + among);
      }
    }
  }

  void find_spikes(std::span<const RoutedReport> reports) {
    if (!wants(kSpike)) return;
    std::map<std::string, const ReportRecord*> latest;
    GroupParts windows;
    for (const auto& [report, arrival, group] : reports) {
      if (group.state == GroupState::kIgnored || !is_news(report) || report.time_us < start_)
        continue;
      latest[group.id] = &report;
      windows.insert({.group = group.id, .since_us = start_});
    }
    auto recent = past_.crashes(filter_, windows);
    std::erase_if(recent, [&](const auto& each) { return each.second < route_.spike_crashes; });
    auto usual = usual_crashes(recent);
    for (const auto& [window, crashes] : recent) {
      const double mean = usual[window.group];
      if (static_cast<double>(crashes) < route_.spike_factor * mean) continue;
      const std::string key = mark_key(route_, kSpike, window.group);
      const auto last = past_.mark(key);
      const bool goes_on = last && last->time_us >= start_ && crashes < last->amount * kGrowth;
      decisions_.marks[key] = {now_, goes_on ? last->amount : crashes};
      if (!goes_on) add(kSpike, *latest.at(window.group), window, spike_scope(mean));
    }
  }

  std::vector<Alert> finish() {
    GroupParts parts;
    for (const Alert& alert : found_) parts.insert(alert.counted);
    auto spreads = past_.spreads(filter_, parts);
    std::map<std::string, int64_t> told;  // crashes, by group
    std::vector<Alert> alerts;
    for (Alert& alert : found_) {
      alert.spread = spreads[alert.counted];
      int64_t& most = told[alert.report.group];
      // Another alert may just have given the same count.
      if (alert.type == kSpike && most >= alert.spread.crashes) continue;
      most = std::max(most, alert.spread.crashes);
      alerts.push_back(std::move(alert));
    }
    return alerts;
  }

 private:
  bool wants(EventType type) const { return route_.events.contains(type); }

  std::optional<AlertMark> mark(const std::string& key) const {
    const auto decided = decisions_.marks.find(key);
    return decided != decisions_.marks.end() ? decided->second : past_.mark(key);
  }

  // A first that comes while the group is ignored for a time is owed until the next such crash.
  bool is_first(GroupParts& known, const GroupPart& part, const GroupRecord& group) {
    const bool is_new = known.insert(part).second;
    const bool is_reopened = group.state == GroupState::kOpen && group.state_time_us != 0;
    if (is_new ? group.ignored_until_us == 0 : !is_reopened) return is_new;
    const std::string key =
        mark_key(route_, part.release ? kFirstInRelease : kFirstInService,
                 fmt::format("{}\n{}\n{}", part.group, *part.service, part.release.value_or("")));
    if (!is_new && !mark(key)) return false;
    decisions_.marks[key] =
        is_new ? std::optional(AlertMark{group.ignored_until_us}) : std::nullopt;
    return true;
  }

  // The crash that made it regress may lie outside the query, as in staging.
  bool may_have_missed_regression(const GroupRecord& group) const {
    return group.state == GroupState::kRegressed && !route_.query.empty() && wants(kRegression);
  }

  // False if the route has told of this regression.
  bool mark_regression(const GroupRecord& group, Arrival arrival) {
    const std::string key = mark_key(route_, kRegression, group.id);
    const bool is_told = mark(key).value_or(AlertMark()).amount == group.state_time_us;
    decisions_.marks[key] = {now_, group.state_time_us};
    return !is_told || (arrival == Arrival::kRegression && route_.query.empty());
  }

  // Neither a snapshot nor an old log says what is crashing now.
  bool is_news(const ReportRecord& report) const {
    return report[Field::kKind] != "snapshot" &&
           (report[Field::kSource] == "live" || report.time_us > now_ - kDayUs);
  }

  void add(EventType type, const ReportRecord& report, GroupPart counted, std::string scope) {
    found_.push_back({type, report, std::move(counted), std::move(scope)});
  }

  // Each group's mean for one window, over the week before or as much of it as the group has lived.
  std::map<std::string, double> usual_crashes(const std::map<GroupPart, int64_t>& recent) {
    GroupParts lives;
    for (const auto& [window, crashes] : recent)
      lives.insert({.group = window.group, .before_us = start_});
    GroupParts weeks;
    for (const auto& [life, first_us] : past_.first_times(filter_, lives)) {
      const int64_t span = std::clamp(start_ - first_us, route_.spike_window_us, kUsualSpanUs);
      weeks.insert({.group = life.group, .since_us = start_ - span, .before_us = start_});
    }
    std::map<std::string, double> means;
    for (const auto& [week, crashes] : past_.crashes(filter_, weeks)) {
      means[week.group] = static_cast<double>(crashes) *
                          static_cast<double>(route_.spike_window_us) /
                          static_cast<double>(start_ - week.since_us);
    }
    return means;
  }

  std::string spike_scope(double usual) const {
    const int64_t window = route_.spike_window_us;
    return fmt::format(" in the last {}, where {} usual",
                       window == kHourUs ? "hour" : duration_text(seconds_between(0, window)),
                       usual < 1 ? "under 1 is" : fmt::format("{:.1f} are", usual));
  }

  AlertReader& past_;
  const Route& route_;
  const Filter& filter_;
  Decisions& decisions_;
  int64_t now_ = now_us();
  int64_t start_ = now_ - route_.spike_window_us;
  std::vector<Alert> found_;
};

}  // namespace

std::vector<Alert> detect(AlertReader& past, const Route& route, const Filter& filter,
                          std::span<const RoutedReport> reports, Decisions& decisions) {
  Detector detector(past, route, filter, decisions);
  detector.find_firsts(reports);
  detector.find_spikes(reports);
  return detector.finish();
}

}  // namespace epitaph
