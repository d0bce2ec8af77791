#include "handler/symbols/symbolize.h"

#include <algorithm>

#include "handler/symbols/demangle.h"
#include "handler/symbols/function_symbols.h"

namespace epitaph {
namespace {

bool has_dwarf(const ElfFile& file) {
  return file.section(".debug_info") || file.section(".zdebug_info");
}

// Nearly every report has frames in these, and inflating their DWARF would take longer than all the
// rest of it.
bool is_too_slow_for_lines(std::string_view path, const ElfFile& debug_file) {
  constexpr std::string_view kPrefixes[] = {"ld-",       "libc.so",   "libc-2.",  "libpthread",
                                            "libjvm.so", "libjli.so", "libstdc++"};
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto info = debug_file.section(".debug_info");
  return info && info->compressed &&
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// `named` is `file` or its debug file.
ModuleSymbols name_functions(const ElfFile& file, const ElfFile& named,
                             std::span<const uint64_t> addresses) {
  using Source = ModuleSymbols::Source;
  const ElfFile::SymbolTable table = named.symbol_table();
  const auto packed = table.full ? nullptr : file.unpack_symbols();
  ModuleSymbols result{table.full || packed    ? Source::kSymbolTable
                       : table.symbols.empty() ? Source::kNone
                                               : Source::kExports};
  if (!table.full && !packed && file.section(".gnu_debugdata")) {
    result.problem = "its .gnu_debugdata is damaged";
  }
  auto functions = find_functions(file, named, addresses);
  if (packed) {
    std::ranges::transform(functions, find_functions(file, *packed, addresses), functions.begin(),
                           [](const FunctionSymbol& exported, const FunctionSymbol& other) {
                             return exported.name.empty() ? other : exported;
                           });
  }
  for (const FunctionSymbol& function : functions) {
    Symbol& symbol = result.symbols.emplace_back(Symbol{{{demangled(function.name)}}});
    if (!function.name.empty()) symbol.function_start = function.start;
  }
  return result;
}

void add_lines(Result<SourceLines> lines, ModuleSymbols& result) {
  result.problem = lines ? lines->problem : lines.error().message;
  if (!lines) return;
  result.source = ModuleSymbols::Source::kDwarf;
  for (size_t index = 0; index < result.symbols.size(); ++index) {
    std::vector<SourceFrame>& found = lines->frames[index];
    if (found.empty()) continue;
    found.back().function = std::move(result.symbols[index].frames.back().function);
    result.symbols[index].frames = std::move(found);
  }
}

}  // namespace

ModuleSymbols symbolize(const ElfFile& file, const FileOrigin& origin,
                        std::span<const uint64_t> addresses, Deadline deadline) {
  const bool own_dwarf = has_dwarf(file);
  const auto separate = origin.finder && !own_dwarf
                            ? origin.finder->find_separate(file, origin.path, origin.build_id)
                            : DebugFile{};
  const ElfFile* debug = separate ? separate->file.get() : nullptr;
  ModuleSymbols result =
      name_functions(file, debug && debug->symbol_table().full ? *debug : file, addresses);
  if (!separate) {
    result.problem = separate.error().message;
  } else if (own_dwarf) {
    add_lines(find_source_lines(file, origin, addresses, deadline), result);
  } else if (debug && has_dwarf(*debug) && !is_too_slow_for_lines(origin.path, *debug)) {
    add_lines(find_source_lines(*debug, {origin.finder, separate->path}, addresses, deadline),
              result);
  }
  return result;
}

}  // namespace epitaph
