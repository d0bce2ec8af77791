// What a report says of a hang, of a shutdown and of a Java exception.
#pragma once

#include <functional>
#include <string>

#include "epitaph/v1/report.pb.h"
#include "schema/render/json_writer.h"

namespace epitaph {

// Each is a line for people, or empty.
std::string hang_text(const v1::Hang& hang);
std::string stop_text(const v1::Report& report);
std::string hang_end_text(const v1::Report& report);

// "crashed", or what else the report's first thread has done.
const char* crashed_thread_role(const v1::Report& report);

// Adds `stop_time`, `exit_code`, `hang` and `exception`. `put_stack` adds a stack's fields.
void put_ending(JsonWriter& json, const v1::Report& report,
                const std::function<void(const v1::Stack*)>& put_stack);

}  // namespace epitaph
