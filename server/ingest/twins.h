// A JVM that died under Epitaph leaves both a capture and an hs_err log, which are one crash.
#pragma once

#include <cstdint>

#include "server/store/reader.h"

namespace epitaph {
namespace v1 {
class Report;
}

// A hash of what both know of the process: its pid, the crashed thread's id, and the random address
// of libjvm. Zero for a report without those.
uint32_t process_mark(const v1::Report& report);

// If the store holds a capture of the log's crash, turns the log into another copy of that capture,
// which has the log attached.
void adopt_twin(Reader& reader, v1::Report& log);

}  // namespace epitaph
