#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "handler/symbols/elf_file.h"
#include "handler/symbols/source_lines.h"
#include "schema/base/deadline.h"

namespace epitaph {

// What one address in a module stands for.
struct Symbol {
  // Inlined calls, innermost first, and then the function itself. Never empty.
  std::vector<SourceFrame> frames;
  std::optional<uint64_t> function_start;
};

struct ModuleSymbols {
  // report.proto's Module.Symbols.
  enum class Source : uint8_t { kNone = 1, kExports, kSymbolTable, kDwarf };

  Source source = Source::kNone;
  std::vector<Symbol> symbols;  // one for each address
};

// A separate debug file, which may be null.
struct DebugFile {
  const ElfFile* file = nullptr;
  bool lines = false;  // whether to use its DWARF too, unless that would first have to be inflated
};

// `addresses` are the file's own, and sorted. Lines that have not been found by the deadline are
// left out.
ModuleSymbols symbolize(const ElfFile& file, DebugFile debug, std::span<const uint64_t> addresses,
                        Deadline deadline);

}  // namespace epitaph
