// Takes reports out of the spool: for the uploader, and for crashctl's local database.
//
// A file goes only after its report is stored, so a sink may see a report twice. It also sees the
// same id again when the report has gained its hs_err or its exit code. It must count an id once,
// and keep what the later copy adds.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "handler/spool/spool.h"

namespace epitaph {
namespace v1 {
class Report;
}

struct Receipt {
  enum Verdict {
    kStored,    // durably, now or before
    kRejected,  // no retry would help: the file is quarantined
    kLater,     // the file stays, and the drain ends after this batch
  };
  Verdict verdict = kLater;
  std::string why;
};

// Returns a receipt for each report of a batch, in order. Those left out count as kLater.
// It may move from the reports.
using ReportSink = std::function<std::vector<Receipt>(std::vector<v1::Report>& batch)>;

enum class Destination {
  // Leaves in place the files that a handler means for its server, although the sink sees them.
  kLocalDatabase,
  kServer,
  // Leaves alone the report that a crash loop keeps replacing.
  kServerWithoutHeld,
};

struct Drained {
  size_t stored = 0;
  size_t waiting = 0;                 // files that are worth another try
  std::vector<std::string> problems;  // one line each, for a person
};

// One pass over the files that are there now, oldest first. Safe beside writers and other drains.
Drained drain(const Spool& spool, Destination destination, const ReportSink& sink);

}  // namespace epitaph
