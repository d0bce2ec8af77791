#include "server/query/host_record.h"

#include <map>
#include <set>

namespace epitaph {
namespace {

// Failing hardware seldom strikes one place twice.
constexpr uint64_t kMostCrashes = 2;
constexpr size_t kMostReports = 500;

bool may_be_hardware(const ReportRecord& report) {
  return !report[Field::kHost].empty() &&
         epitaph::may_be_hardware(report[Field::kKind], report[Field::kSignal],
                                  report[Field::kCause]);
}

Filter same(Field field, const ReportRecord& report) {
  if (report[field].empty()) return !Filter::field(field, {"*"});
  std::string literal;
  for (const char c : report[field]) (literal += c == '*' || c == '\\' ? "\\" : "") += c;
  return Filter::field(field, {literal});
}

// For each host, the groups of these reports that are its alone.
std::map<std::string, std::set<std::string>> lone_groups(Reader& reader,
                                                         const std::vector<ReportRecord>& reports) {
  std::set<std::string> candidates;
  for (const ReportRecord& each : reports) {
    if (may_be_hardware(each)) candidates.insert(each.group);
  }
  std::map<std::string, std::set<std::string>> by_host;
  if (candidates.empty()) return by_host;
  const Filter filter = Filter::groups({candidates.begin(), candidates.end()});
  for (const auto& [group, counts] : reader.count_by_group({filter, {"host"}})) {
    if (counts.crashes > kMostCrashes || counts.values[0].size() != 1) continue;
    by_host[counts.values[0].begin()->first].insert(group);
  }
  return by_host;
}

}  // namespace

HostRecord host_record(Reader& reader, const ReportRecord& report, uint64_t group_crashes) {
  if (group_crashes > kMostCrashes || !may_be_hardware(report)) return {};
  const std::string& host = report[Field::kHost];
  // A new release on one host would have its bugs to itself.
  const Filter peers =
      Filter::all_of({reader.during(report.time_us - kHostRecordDays * kDayUs,
                                    report.time_us + kHostRecordDays * kDayUs),
                      same(Field::kService, report), same(Field::kRelease, report)});
  const Filter here = same(Field::kHost, report);
  auto own =
      lone_groups(reader, reader.reports(peers && here, Reader::Order::kNewest, kMostReports));
  if (!own[host].contains(report.group) || own[host].size() == 1) return {};

  HostRecord record{host, own[host].size()};
  const auto others = reader.reports(peers && !here, Reader::Order::kNewest, kMostReports);
  std::set<std::string> hosts;
  for (const ReportRecord& each : others) hosts.insert(each[Field::kHost]);
  hosts.erase("");
  record.other_hosts = hosts.size();
  for (const auto& [other, groups] : lone_groups(reader, others)) {
    record.most_elsewhere = std::max(record.most_elsewhere, groups.size());
  }
  return record;
}

}  // namespace epitaph
