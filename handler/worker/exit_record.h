// What a client has left in its region of why it exits.
#pragma once

#include <string>
#include <string_view>

#include "handler/region/shared_region.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Adds the exception, or why a JVM would not start. The report has all its other stacks by now.
void add_exit_reason(const SharedRegion& region, v1::Report& report);

// `fields` is meant to be a handoff::ExceptionText, and may be any bytes.
void add_exceptions(std::string_view fields, v1::Report& report);

// The lines of `printed` that say why a JVM would not start, or nothing. Unless the caller
// `is_sure` of that, the text has to show it.
std::string refusal_in(std::string_view printed, bool is_sure);

}  // namespace epitaph
