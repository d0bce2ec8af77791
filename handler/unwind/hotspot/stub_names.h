#pragma once

#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// The name of one routine in a blob that holds many: "StubRoutines::jlong_disjoint_arraycopy".
// The VM's list of them is not exported, so this needs libjvm's symbol table.
std::optional<std::string> stub_routine_name(const Jvm& jvm, const Blob& blob, Address pc);

}  // namespace epitaph::hotspot
