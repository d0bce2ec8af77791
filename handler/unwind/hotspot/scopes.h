#pragma once

#include <vector>

#include "handler/unwind/hotspot/code_cache.h"

namespace epitaph::hotspot {

// One Java method that compiled code is running, inlined or not.
struct Scope {
  Address method;
  int32_t bci;
};

// What the compiler recorded about a place in its code (a PcDesc).
struct CodeRecord {
  Address pc;
  uint32_t scope_offset;
};

// The first record at or after `pc` that has scopes. A record describes the instructions that end
// at its pc, so the one for a call is at the return address.
std::optional<CodeRecord> record_from(Peek peek, const Layout& layout, const Blob& blob,
                                      Address pc);

// Innermost first. Empty unless the outermost is the method that was compiled.
std::vector<Scope> scopes_of(Peek peek, const Layout& layout, const Blob& blob, CodeRecord record);

}  // namespace epitaph::hotspot
