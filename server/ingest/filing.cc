#include "server/ingest/filing.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/alerts/events.h"
#include "server/ingest/placement.h"

namespace epitaph {
namespace {

bool adds_to_stored(Writer& writer, int64_t number, const ProcessedReport& copy) {
  const auto body = writer.body(number);
  if (!body || *body == copy.body) return false;
  const auto stored = decode_report_file(*body);
  return !stored || copy.completeness > completeness_of(*stored);
}

void file_copy(Writer& writer, int64_t number, Filing& filing) {
  const std::vector<ReportRecord> held = writer.hold_reports({number});
  if (held.empty()) return writer.fail({"the report was deleted meanwhile", EAGAIN});
  const bool adds = adds_to_stored(writer, number, filing.report);
  if (adds) refile_report(writer, held[0], filing.report);
  filing.result->set_outcome(adds ? v1::UploadResponse::MERGED : v1::UploadResponse::DUPLICATE);
  filing.result->set_group(adds ? filing.report.record.group : held[0].group);
}

void place_new(Writer& writer, ProcessedReport& report, bool notify) {
  const auto [group, is_new] = place(writer, report.signature);
  report.record.group = group.id;
  const bool regressed =
      is_regression(writer, group, report.record) && writer.mark_regressed(group.id);
  if (notify && (is_new || regressed)) announce(writer, group, report.record);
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

  std::vector<Filing*> firsts;
  std::vector<Filing*> copies;
  std::vector<NewReport*> added;
  for (Filing* filing : filings) {
    const bool is_first = numbers.try_emplace(filing->report.record.id).second;
    (is_first ? firsts : copies).push_back(filing);
    if (!is_first) continue;
    place_new(writer, filing->report, notify);
    added.push_back(&filing->report);
  }
  writer.add_reports(added);
  for (const Filing* filing : firsts) {
    const ReportRecord& record = filing->report.record;
    numbers[record.id] = record.number;
    filing->result->set_outcome(v1::UploadResponse::STORED);
    filing->result->set_group(record.group);
  }
  for (Filing* filing : copies) file_copy(writer, numbers[filing->report.record.id], *filing);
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
