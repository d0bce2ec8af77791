// What the webhook is told.
#pragma once

#include "server/store/writer.h"

namespace epitaph {

// Leaves an event in the outbox: that the report has made its group, or has made it regress.
void announce(Writer& writer, const GroupRecord& group, const ReportRecord& report);

}  // namespace epitaph
