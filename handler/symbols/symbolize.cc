#include "handler/symbols/symbolize.h"

#include <algorithm>

#include "handler/symbols/function_symbols.h"

namespace epitaph {
namespace {

const ElfFile* with_dwarf(const ElfFile& file, const ElfFile* debug_file) {
  // libdw would follow such a link to any path, with our rights and not the target's.
  if (file.section(".debug_info") && !file.section(".gnu_debugaltlink")) return &file;
  const auto separate = debug_file ? debug_file->section(".debug_info") : std::nullopt;
  return separate && !separate->compressed ? debug_file : nullptr;
}

}  // namespace

ModuleSymbols symbolize(const ElfFile& file, DebugFile debug, std::span<const uint64_t> addresses,
                        Deadline deadline) {
  using Source = ModuleSymbols::Source;
  const ElfFile& named = debug.file && debug.file->symbol_table().full ? *debug.file : file;
  const ElfFile::SymbolTable table = named.symbol_table();
  const ElfFile* dwarf = with_dwarf(file, debug.lines ? debug.file : nullptr);
  const auto packed = table.full ? nullptr : file.unpack_symbols();
  ModuleSymbols result{dwarf                   ? Source::kDwarf
                       : table.full || packed  ? Source::kSymbolTable
                       : table.symbols.empty() ? Source::kNone
                                               : Source::kExports,
                       std::vector<Symbol>(addresses.size())};

  auto functions = find_functions(file, named, addresses);
  if (packed) {
    std::ranges::transform(functions, find_functions(file, *packed, addresses), functions.begin(),
                           [](const FunctionSymbol& exported, const FunctionSymbol& other) {
                             return exported.name.empty() ? other : exported;
                           });
  }
  auto lines = dwarf ? find_source_lines(*dwarf, addresses, deadline)
                     : std::vector<std::vector<SourceFrame>>(addresses.size());
  for (size_t index = 0; index < addresses.size(); ++index) {
    Symbol& symbol = result.symbols[index];
    symbol.frames = std::move(lines[index]);
    if (symbol.frames.empty()) symbol.frames.emplace_back();
    if (functions[index].name.empty()) continue;
    symbol.frames.back().function = demangled(functions[index].name);
    symbol.function_start = functions[index].start;
  }
  return result;
}

}  // namespace epitaph
