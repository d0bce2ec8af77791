// The events that new reports give rise to. Each route sees only the reports that its query
// matches, in the past as well: a crash that is known in staging can still be a first in
// production.
#include <fmt/format.h>

#include <algorithm>

#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/alerts/routing.h"
#include "server/query/answers.h"
#include "server/query/compile.h"

namespace epitaph {
namespace {

using enum EventType;

// `epitaph check` crashes on purpose.
constexpr std::string_view kCheckService = "epitaph-check";
constexpr int64_t kUsualSpanUs = 7 * kDayUs;
// A spike that goes on is announced again when it has grown by this much.
constexpr int64_t kGrowth = 10;

const char* id_suffix(EventType type) {
  constexpr std::array kSuffixes = {"new", "regressed", "service", "release", "spike"};
  return type == kReport ? "report" : kSuffixes.at(static_cast<size_t>(type));
}

std::string headline(const Event& event) {
  const std::string what = event.kind == "snapshot" ? "snapshot" : "crash";
  const std::string service = event.service.empty() ? "an unnamed service" : event.service;
  const std::string release = event.release.empty() ? service : service + ' ' + event.release;
  switch (event.type) {
    case kNewGroup:
      return fmt::format("New {} in {}", what, service);
    case kRegression:
      return "Regression in " + service;
    case kFirstInService:
      return fmt::format("Known {}, now in {}", what, service);
    case kFirstInRelease:
      return fmt::format("Known {}, now in {}", what, release);
    case kSpike:
      return "Spike in " + service;
    default:
      return (what == "crash" ? "Crash in " : "Snapshot of ") + release;
  }
}

std::string window_text(int64_t window_us) {
  if (window_us == kHourUs) return "hour";
  return duration_text(static_cast<double>(window_us) / kSecondUs);
}

std::string spread_text(const Spread& spread) {
  std::string text = counted(spread.crashes, "crash", "crashes");
  if (spread.hosts) text += " on " + counted(spread.hosts, "host", "hosts");
  if (spread.services > 1) text += fmt::format(" of {} services", spread.services);
  return text;
}

struct Alert {
  EventType type;
  ReportRecord report;
  Spread spread;
  std::string count;  // a sentence without its full stop
};

// The alerts of one route, from one batch of reports.
class Detector {
 public:
  Detector(Reader& reader, const Route& route, Filter filter, Decisions& decisions)
      : reader_(reader), route_(route), filter_(std::move(filter)), decisions_(decisions) {}

  void see(const ReportRecord& report, Arrival arrival, const GroupRecord& group) {
    if (group.state == GroupState::kIgnored) return;
    // Neither a snapshot nor an old log says what is crashing now.
    const bool is_news = report[Field::kKind] != "snapshot" &&
                         (report[Field::kSource] == "live" || report.time_us > now_ - kDayUs);
    if (is_news && report.time_us >= now_ - route_.spike_window_us) latest_[group.id] = &report;
    if (arrival == Arrival::kMoreCrashes) return;

    const GroupPart all{filter_, group.id};
    const GroupPart service{filter_, group.id, report[Field::kService]};
    const GroupPart release{filter_, group.id, report[Field::kService], report[Field::kRelease]};
    const bool is_known = is_news && arrival != Arrival::kNewGroup;
    // Both are asked, so that each notes this report.
    const bool in_service = wants(kFirstInService) && is_first(service);
    const bool in_release =
        wants(kFirstInRelease) && !release.release->empty() && is_first(release);
    if (arrival == Arrival::kNewGroup && wants(kNewGroup)) {
      add(kNewGroup, report, all, " so far");
    } else if (arrival == Arrival::kRegression && wants(kRegression)) {
      add(kRegression, report, {filter_ && Filter::since(report.time_us), group.id},
          group.resolved_in.empty()
              ? " since it was resolved"
              : ", though it was resolved in " + for_terminal(group.resolved_in));
    } else if (is_known && in_service) {
      add(kFirstInService, report, service, " in this service" + among());
    } else if (is_known && in_release && group.state != GroupState::kResolved) {
      add(kFirstInRelease, report, release, " in this release" + among());
    }
  }

  std::vector<Alert> finish() {
    for (const auto& [group, report] : latest_) {
      if (wants(kSpike)) look_for_spike(*report);
    }
    return std::move(found_);
  }

 private:
  bool wants(EventType type) const { return route_.events.contains(type); }

  std::string among() const {
    return route_.query.empty() ? "" : ", of those that match " + for_terminal(route_.query);
  }

  bool is_first(const GroupPart& part) {
    return seen_.emplace(part.group, part.service, part.release).second && !past_.has_routed(part);
  }

  void add(EventType type, const ReportRecord& report, const GroupPart& part,
           const std::string& scope) {
    const Spread spread = past_.spread(part);
    found_.push_back({type, report, spread, spread_text(spread) + scope});
    announced_[part.group] = std::max(announced_[part.group], spread.crashes);
  }

  // The mean for one window, over the week before `end_us` or as much of it as the group has lived.
  double usual_crashes(const std::string& group, int64_t end_us) {
    const Filter before = filter_ && Filter::before(end_us);
    const auto first =
        reader_.first_report(Filter::groups({group}) && before, Reader::Order::kOldest);
    if (!first) return 0;
    const int64_t span = std::clamp(end_us - first->time_us, route_.spike_window_us, kUsualSpanUs);
    return static_cast<double>(past_.crashes({before && Filter::since(end_us - span), group})) *
           static_cast<double>(route_.spike_window_us) / static_cast<double>(span);
  }

  void look_for_spike(const ReportRecord& latest) {
    const int64_t start = now_ - route_.spike_window_us;
    const GroupPart recent{filter_ && Filter::since(start), latest.group};
    const int64_t crashes = past_.crashes(recent);
    if (crashes < route_.spike_crashes) return;
    const double usual = usual_crashes(latest.group, start);
    if (static_cast<double>(crashes) < route_.spike_factor * usual) return;

    const std::string key = mark_key(route_, kSpike, latest.group);
    const auto last = past_.mark(key);
    const bool goes_on = last && last->time_us >= start && crashes < last->amount * kGrowth;
    decisions_.marks[key] = {now_, goes_on ? last->amount : crashes};
    // Another alert may just have given the same count.
    if (goes_on || announced_[latest.group] >= crashes) return;
    add(kSpike, latest, recent,
        fmt::format(" in the last {}, where {} usual", window_text(route_.spike_window_us),
                    usual < 1 ? "under 1 is" : fmt::format("{:.1f} are", usual)));
  }

  Reader& reader_;
  AlertReader past_{reader_};
  const Route& route_;
  Filter filter_;
  Decisions& decisions_;
  int64_t now_ = now_us();
  std::set<std::tuple<std::string, std::optional<std::string>, std::optional<std::string>>> seen_;
  std::map<std::string, const ReportRecord*> latest_;  // by group
  std::map<std::string, int64_t> announced_;           // crashes, by group
  std::vector<Alert> found_;
};

Event event_of(EventType type, const ReportRecord& report, const GroupRecord& group,
               const std::string& dashboard) {
  Event event{.type = type,
              .id = fmt::format("{}-{}", report.id, id_suffix(type)),
              .time_us = report.time_us,
              .group = group.id,
              .title = group.title,
              .resolved_in = group.resolved_in,
              .owner = group.owner,
              .ticket = group.ticket,
              .report = report.id,
              .kind = report[Field::kKind],
              .cause = report[Field::kCause],
              .service = report[Field::kService],
              .release = report[Field::kRelease],
              .host = report[Field::kHost],
              .pod = report[Field::kPod],
              .pod_namespace = report[Field::kNamespace],
              .node = report[Field::kNode],
              .crashes = report.crashes};
  event.summary = for_terminal(headline(event)) + ": " + group.title;
  if (!dashboard.empty()) {
    event.url = fmt::format("{}/reports/{}", dashboard, report.id);
    event.group_url = fmt::format("{}/groups/{}", dashboard, group.id);
  }
  return event;
}

void add_details(Reader& reader, const Alert& alert, Event& event) {
  event.crashes = alert.spread.crashes;
  event.hosts = alert.spread.hosts;
  // A crash loop can make a spike of one report more than once.
  if (alert.type == kSpike) event.id += fmt::format("-{}", event.crashes);
  v1::GetReportRequest request;
  request.set_id(event.report);
  v1::GetReportResponse shown;
  if (answer(reader, request, shown) && shown.has_cause()) {
    event.cause = shown.cause().name();
    event.details = "Likely cause: " + for_terminal(shown.cause().summary()) + '\n';
  }
  event.details += alert.count + '.';
  std::string place = place_of(event);
  if (!event.release.empty())
    place = "release " + for_terminal(event.release) + (place.empty() ? "" : ", ") + place;
  if (!place.empty()) event.details += fmt::format("\nThis one: {}.", place);
  if (!event.owner.empty()) event.details += "\nOwner: " + for_terminal(event.owner);
  if (!event.ticket.empty()) event.details += "\nTicket: " + for_terminal(event.ticket);
}

}  // namespace

Decisions route_reports(Reader& reader, const AlertSettings& settings) {
  AlertReader queue(reader);
  const std::map<int64_t, Arrival> arrivals = queue.queued(kReportsRoutedAtOnce);
  Decisions decisions;
  if (arrivals.empty()) return decisions;
  for (const auto& [number, arrival] : arrivals) decisions.routed.push_back(number);

  std::map<std::string, GroupRecord> groups;
  // Several routes may lead to one destination. It hears of a report once, and of a spike once.
  using Subject = std::tuple<bool, int64_t, std::string, const std::string&>;
  std::map<Subject, std::pair<const Destination*, Alert>> alerts;
  for (const Route& route : settings.routes) {
    Search search({now_us(), "", 0});
    if (const Status sound = compile_query(reader, route.query, search); !sound) {
      decisions.warnings.push_back(
          fmt::format("a route to {} is passed over: {}", route.destination.name, sound.message));
      continue;
    }
    const std::vector<ReportRecord> matches = queue.matching(decisions.routed, search.filter());
    Detector detector(reader, route, search.at_any_time, decisions);
    for (const ReportRecord& report : matches) {
      if (report[Field::kService] == kCheckService) continue;
      if (!groups.contains(report.group)) groups.merge(reader.groups({report.group}));
      const GroupRecord& group = groups[report.group];
      const Arrival arrival = arrivals.at(report.number);
      detector.see(report, arrival, group);
      if (route.events.contains(kReport) && arrival != Arrival::kMoreCrashes)
        decisions.send(route.destination, event_of(kReport, report, group, settings.dashboard));
    }
    for (const Alert& alert : detector.finish()) {
      const bool is_spike = alert.type == kSpike;
      const Subject subject{is_spike, is_spike ? 0 : alert.report.number, alert.report.group,
                            route.destination.name};
      Alert& kept = alerts.try_emplace(subject, &route.destination, alert).first->second.second;
      if (alert.type < kept.type) kept = alert;
    }
  }
  for (const auto& [subject, addressed] : alerts) {
    const auto& [destination, alert] = addressed;
    Event event =
        event_of(alert.type, alert.report, groups[alert.report.group], settings.dashboard);
    add_details(reader, alert, event);
    decisions.send(*destination, event);
  }
  return decisions;
}

}  // namespace epitaph
