#pragma once

#include <cstdint>
#include <span>

#include "handler/symbols/elf_file.h"
#include "handler/symbols/source_lines.h"
#include "schema/base/deadline.h"
#include "schema/symbolize/symbolize.h"

namespace epitaph {

// What one file, and the debug files that go with it, say about `addresses`. Those are the file's
// own, and sorted. Lines that have not been found by the deadline are left out.
ModuleSymbols symbolize(const ElfFile& file, const FileOrigin& origin,
                        std::span<const uint64_t> addresses, Deadline deadline);

}  // namespace epitaph
