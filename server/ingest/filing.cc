#include "server/ingest/filing.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/ingest/placement.h"
#include "server/store/outbox.h"

namespace epitaph {
namespace {

bool adds_to_stored(Writer& writer, int64_t number, const ProcessedReport& copy) {
  const auto body = writer.body(number);
  if (!body || *body == copy.body) return false;
  const auto stored = decode_report_file(*body);
  return !stored || copy.completeness > completeness_of(*stored);
}

using Arrivals = std::map<int64_t, Arrival>;

void file_copy(Writer& writer, int64_t number, Filing& filing, Arrivals& arrivals) {
  const std::vector<ReportRecord> held = writer.hold_reports({number});
  if (held.empty()) return writer.fail({"the report was deleted meanwhile", EAGAIN});
  const bool adds = adds_to_stored(writer, number, filing.report);
  if (adds) refile_report(writer, held[0], filing.report);
  if (adds && filing.report.record.crashes > held[0].crashes)
    arrivals.emplace(number, Arrival::kMoreCrashes);
  filing.result->set_outcome(adds ? v1::UploadResponse::MERGED : v1::UploadResponse::DUPLICATE);
  filing.result->set_group(adds ? filing.report.record.group : held[0].group);
}

Arrival place_new(Writer& writer, ProcessedReport& report) {
  const auto [group, is_new] = place(writer, report.signature);
  report.record.group = group.id;
  const bool regressed =
      is_regression(writer, group, report.record) && writer.mark_regressed(group.id);
  return is_new ? Arrival::kNewGroup : regressed ? Arrival::kRegression : Arrival::kKnownGroup;
}

}  // namespace

void file_reports(Writer& writer, std::span<Filing* const> filings, bool notify) {
  std::vector<std::string> ids;
  std::vector<uint64_t> shapes;
  std::set<std::string> builds;
  for (const Filing* filing : filings) {
    ids.push_back(filing->report.record.id);
    shapes.push_back(filing->report.signature.shape);
    builds.insert(filing->report.symbolized_builds.begin(), filing->report.symbolized_builds.end());
    filing->result->set_id(ids.back());
  }
  std::map<std::string, int64_t> numbers = writer.find_reports(ids);
  writer.load_signatures(shapes);
  writer.mark_debug_files_used(builds);

  std::vector<std::pair<Filing*, Arrival>> firsts;
  std::vector<Filing*> copies;
  std::vector<NewReport*> added;
  for (Filing* filing : filings) {
    if (!numbers.try_emplace(filing->report.record.id).second) {
      copies.push_back(filing);
      continue;
    }
    firsts.emplace_back(filing, place_new(writer, filing->report));
    added.push_back(&filing->report);
  }
  writer.add_reports(added);
  Arrivals arrivals;
  for (const auto& [filing, arrival] : firsts) {
    const ReportRecord& record = filing->report.record;
    numbers[record.id] = record.number;
    arrivals[record.number] = arrival;
    filing->result->set_outcome(v1::UploadResponse::STORED);
    filing->result->set_group(record.group);
  }
  for (Filing* filing : copies)
    file_copy(writer, numbers[filing->report.record.id], *filing, arrivals);
  if (notify) AlertWriter(writer).enqueue(arrivals);
}

void refile_report(Writer& writer, const ReportRecord& stored, ProcessedReport& again) {
  ReportRecord& record = again.record;
  record.number = stored.number;
  record.time_us = stored.time_us;
  record.crashes = std::max(stored.crashes, record.crashes);
  record.group = place_again(writer, again.signature, stored.group).id;
  writer.update_report(stored, again);
}

}  // namespace epitaph
