// What threads wait for, in words and as JSON. Safe whatever the tids are.
#pragma once

#include <string>

#include "epitaph/v1/report.pb.h"
#include "schema/render/json_writer.h"

namespace epitaph {

// "the monitor of com.acme.Cart (0x7f0040)", not escaped for a terminal.
std::string lock_text(const v1::Wait& wait);

// The members of `waits_for`.
void put_wait(JsonWriter& json, const v1::Wait& wait);
// The member `deadlocks`.
void put_deadlocks(JsonWriter& json, const v1::Report& report);

}  // namespace epitaph
