// The events that new reports give rise to, and their words.
#include <fmt/format.h>

#include "schema/text/text.h"
#include "server/alerts/detection.h"
#include "server/query/answers.h"
#include "server/query/compile.h"

namespace epitaph {
namespace {

using enum EventType;

// `epitaph check` crashes on purpose.
constexpr std::string_view kCheckService = "epitaph-check";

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

std::string spread_text(const Spread& spread) {
  std::string text = counted(spread.crashes, "crash", "crashes");
  if (spread.hosts) text += " on " + counted(spread.hosts, "host", "hosts");
  if (spread.services > 1) text += fmt::format(", in {} services", spread.services);
  return text;
}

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
  event.details += spread_text(alert.spread) + alert.scope + '.';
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
    std::vector<RoutedReport> routed;
    for (const ReportRecord& report : matches) {
      if (report[Field::kService] == kCheckService) continue;
      if (!groups.contains(report.group)) groups.merge(reader.groups({report.group}));
      const GroupRecord& group = groups[report.group];
      const Arrival arrival = arrivals.at(report.number);
      routed.push_back({report, arrival, group});
      if (route.events.contains(kReport) && arrival != Arrival::kMoreCrashes)
        decisions.send(route.destination, event_of(kReport, report, group, settings.dashboard));
    }
    for (const Alert& alert : detect(queue, route, search.at_any_time, routed, decisions)) {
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
