// Who freed the memory, in words and as JSON. Safe on any report. Results are not escaped for a
// terminal.
#pragma once

#include <string>

#include "epitaph/v1/report.pb.h"
#include "schema/render/json_writer.h"

namespace epitaph {

// The freeing thread as it was then, for what prints threads.
v1::Thread freeing_thread(const v1::FreedBy& freed);

// "unmapped segment.idx", "freed a block of 1.0 MiB"
std::string deed_text(const v1::FreedBy& freed);

// "300 ms"
std::string delay_text(const v1::FreedBy& freed);

// `Read by "A" at X, 300 ms after "B" unmapped segment.idx at Y.` Empty without a `freed_by`.
std::string freed_by_text(const v1::Report& report);

// The members of `freed_by`, less its stack.
void put_freed_by(JsonWriter& json, const v1::Report& report);

}  // namespace epitaph
