// Gives a report's native frames their names, in the handler and in the server alike. Each brings
// its own way to find a module's files.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace epitaph {

namespace v1 {
class Report;
}

// Text is the file's, and may be any bytes.
struct SourceFrame {
  std::string function;  // demangled
  std::string file;
  uint32_t line = 0;
};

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
  std::string problem;          // why debug information that exists was not read, if so
};

// Takes an index into Report.modules, and sorted addresses that are the file's own. Returns nothing
// to leave the module's frames as they are.
using SymbolLookup =
    std::function<std::optional<ModuleSymbols>(uint32_t module, std::span<const uint64_t>)>;

// Names the frames, inserts the calls that were inlined, and lists each problem as missing. Asks
// once about each module that has frames and has not had its DWARF read. The report's indexes are
// valid. Returns whether any lookup gave an answer.
bool symbolize(v1::Report& report, const SymbolLookup& lookup);

}  // namespace epitaph
