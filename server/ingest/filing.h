// Puts processed reports in the store.
#pragma once

#include <span>

#include "epitaph/v1/ingest.pb.h"
#include "server/ingest/processor.h"

namespace epitaph {

struct Filing {
  ProcessedReport report;
  v1::UploadResponse* result;
};

// Adds each report, or what it has that the stored one of the same id lacks. With `notify`, the
// same transaction queues them for the routes of alerts.
void file_reports(Writer& writer, std::span<Filing* const> filings, bool notify);

// Makes the stored report, which is held, agree with a new processing of it. Gives that its group.
void refile_report(Writer& writer, const ReportRecord& stored, ProcessedReport& again);

}  // namespace epitaph
