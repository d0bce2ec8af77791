#include "server/admin/revision.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/ingest/filing.h"

namespace epitaph {

Revised revise(Writer& writer, Processors& processors, const std::vector<int64_t>& numbers) {
  writer.hold_generation();
  const auto processor = processors.of(writer);
  Revised revised;
  for (const ReportRecord& record : writer.hold_reports(numbers)) {
    if (record.body_bytes == 0) continue;
    auto report = decode_report_file(writer.body(record.number).value_or(""));
    if (!report) continue;
    ProcessedReport again = processor->process(*report);
    refile_report(writer, record, again);
    ++revised.examined;
    revised.symbolized += !again.symbolized_builds.empty();
    revised.moved += again.record.group != record.group;
  }
  return revised;
}

}  // namespace epitaph
