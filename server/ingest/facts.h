#pragma once

#include "server/store/records.h"

namespace epitaph {
namespace v1 {
class Report;
}

// What queries can ask about a report. The result has no number, group or body.
NewReport facts_of(const v1::Report& report);

}  // namespace epitaph
