// Puts examined reports in the store.
#pragma once

#include <span>

#include "epitaph/v1/ingest.pb.h"
#include "server/ingest/examiner.h"

namespace epitaph {

struct Filing {
  Examined examined;
  v1::UploadResponse* result;
};

// Adds each report, or what it has that the stored one of the same id lacks. With `notify`, a new
// or regressed group leaves an event in the outbox, in the same transaction.
void file_reports(Edit& edit, Examiners& examiners, std::span<Filing* const> filings, bool notify);

// Makes the stored report agree with a new examination of it. Returns its group.
uint32_t refile_report(Edit& edit, const ReportRecord& record, const Examined& examined);

}  // namespace epitaph
