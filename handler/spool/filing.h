// Puts reports into the spool, and keeps a crash loop from filling it.
//
// Past the policy's limit for one kind of crash, a report replaces the previous such report and
// adds it to its own `suppressed`, in one rename. So the first and the latest are kept, and the sum
// of 1 + suppressed over all reports is the number of crashes, wherever a process dies.
#pragma once

#include <string>

#include "handler/spool/policy.h"
#include "handler/spool/spool.h"

namespace epitaph {
namespace v1 {
class Report;
}

struct Filed {
  std::string loop;  // the key of the crash loop that holds the report; empty for an ordinary one
};

// 32 random hex digits.
std::string new_report_id();

// Returns once the report is durable. May set its `suppressed`. Its process is off the watch list.
Result<Filed> file_report(const Spool& spool, const SpoolPolicy& policy, v1::Report& report);

// Files a fuller copy of a filed report, whether or not the first has left the spool. Does nothing
// if a later crash has absorbed it.
Result<> amend_report(const Spool& spool, const SpoolPolicy& policy, const Filed& filed,
                      const v1::Report& report);

}  // namespace epitaph
