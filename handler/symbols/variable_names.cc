#include "handler/symbols/variable_names.h"

#include <elf.h>
#include <fmt/core.h>

#include "handler/symbols/demangle.h"
#include "handler/symbols/elf_file.h"

namespace epitaph {

std::string variable_name(const ElfFile& file, uint64_t address) {
  const ElfFile::SymbolTable table = file.symbol_table();
  const std::string_view names(reinterpret_cast<const char*>(table.names.data()),
                               table.names.size());
  const Cpu order = file.big_endian() ? Cpu::kPpc64 : Cpu::kPpc64le;
  for (auto rest = table.symbols; rest.size() >= sizeof(Elf64_Sym);
       rest = rest.subspan(sizeof(Elf64_Sym))) {
    const uint64_t offset =
        address - number_at<uint64_t>(order, rest, offsetof(Elf64_Sym, st_value));
    if (offset >= number_at<uint64_t>(order, rest, offsetof(Elf64_Sym, st_size))) continue;
    const auto info = static_cast<uint8_t>(rest[offsetof(Elf64_Sym, st_info)]);
    const size_t start = number_at<uint32_t>(order, rest, offsetof(Elf64_Sym, st_name));
    if (ELF64_ST_TYPE(info) != STT_OBJECT || start >= names.size()) continue;
    const std::string_view text = names.substr(start, kMaxNameBytes);
    const std::string name = demangled(text.substr(0, text.find('\0')));
    return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
  }
  return {};
}

}  // namespace epitaph
