#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "handler/symbols/elf_file.h"

namespace epitaph {

struct FunctionSymbol {
  std::string_view name;  // mangled; empty when no symbol covers the address
  uint64_t start = 0;
};

// The function around each of `addresses`, which are the file's own and sorted. Takes one pass over
// the symbols of `symbols`, which is `file` or its debug file, and builds no index.
std::vector<FunctionSymbol> find_functions(const ElfFile& file, const ElfFile& symbols,
                                           std::span<const uint64_t> addresses);

}  // namespace epitaph
