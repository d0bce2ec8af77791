#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "handler/symbols/elf_file.h"
#include "schema/base/deadline.h"

namespace epitaph {

// Text is the file's, and may be any bytes.
struct SourceFrame {
  std::string function;  // demangled
  std::string file;
  uint32_t line = 0;
};

// For each of `addresses`, which are the file's own and sorted: the calls that were inlined there,
// innermost first, and then the function itself, whose name is left empty. Nothing for an address
// that the DWARF does not cover. Reads only the units that hold an address, and each of them once.
std::vector<std::vector<SourceFrame>> find_source_lines(const ElfFile& file,
                                                        std::span<const uint64_t> addresses,
                                                        Deadline deadline);

}  // namespace epitaph
