#pragma once

#include "handler/capture/stack_table.h"
#include "handler/symbols/modules.h"

namespace epitaph {

namespace v1 {
class Report;
}

// The module that holds a native frame, or null.
const Module* module_of(const Modules& modules, const WalkedFrame& frame);

// Lists the modules, frames and stacks in a report that has none, under the same numbers. Native
// frames get no names.
void write_stacks(const StackTable& table, const Modules& modules, v1::Report& report);

}  // namespace epitaph
