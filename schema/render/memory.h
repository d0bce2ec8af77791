// What filled the memory, as text and as JSON.
#pragma once

#include "epitaph/v1/report.pb.h"
#include "schema/render/json_writer.h"
#include "schema/render/page.h"

namespace epitaph {

// The members of the object "memory".
void put_memory(JsonWriter& json, const v1::MemoryUse& memory);

// A table of the parts, each with a sparkline of its history, and one of the classes.
void print_memory(Page& page, const v1::Report& report);

}  // namespace epitaph
