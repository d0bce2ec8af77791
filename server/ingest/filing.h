// Puts examined reports in the store.
#pragma once

#include "epitaph/v1/ingest.pb.h"
#include "server/ingest/examiner.h"

namespace epitaph {

// Adds a report, or what it has that the stored one of the same id lacks. With `notify`, a new or
// regressed group leaves an event in the outbox, in the same transaction.
void file_report(Edit& edit, Examiners& examiners, Examined& examined, bool notify,
                 v1::UploadResponse& result);

// Makes the stored report agree with a new examination of it. Returns its group.
uint32_t refile_report(Edit& edit, const ReportRecord& record, const Examined& examined);

}  // namespace epitaph
