#pragma once

#include <span>

#include "handler/core/dump.h"

namespace epitaph {

// Adds what a core's notes say: threads, the signal, the process, mapped files and auxv.
void read_core_notes(std::span<const std::byte> notes, Dump& dump);

}  // namespace epitaph
