#pragma once

#include "handler/symbols/modules.h"
#include "handler/unwind/memory_layout.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Divides the target's resident memory into the report's parts, or says why it cannot. The target
// may be running.
void add_memory_parts(Target& target, const Modules& modules, const MemoryLayout& layout,
                      const MemoryFacts& facts, v1::Report& report);

}  // namespace epitaph
