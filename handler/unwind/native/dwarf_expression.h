#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <span>

#include "handler/target/memory.h"
#include "handler/target/registers.h"

namespace epitaph {

// Runs an expression of call-frame information that libdw has parsed. libdw itself does that only
// inside a walk of its own. Nothing when it needs what is unknown, such as SVE's vector length.
std::optional<uint64_t> evaluate(std::span<const Dwarf_Op> expression, const Registers& registers,
                                 Memory& memory, std::optional<uint64_t> cfa = std::nullopt);

}  // namespace epitaph
