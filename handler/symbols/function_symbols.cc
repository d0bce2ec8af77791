#include "handler/symbols/function_symbols.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

#include "handler/symbols/demangle.h"

namespace epitaph {
namespace {

struct Candidate {
  uint64_t start = 0;
  uint64_t size = 0;
  uint32_t name = 0;  // 0 for none
  uint16_t section = 0;
  uint8_t binding = 0;
};

// A lower bound among sorted addresses. It is asked once for each symbol, in no order, so a binary
// search would spend most of its time on mispredicted branches.
class AddressFinder {
 public:
  explicit AddressFinder(std::span<const uint64_t> addresses)
      : addresses_(addresses), firsts_(std::bit_ceil(addresses.size()) * kBucketsPerAddress) {
    if (addresses.empty()) return;
    shift_ = std::bit_width((addresses.back() - addresses.front()) / firsts_.size());
    size_t index = 0;
    for (size_t bucket = 0; bucket < firsts_.size(); ++bucket) {
      while (index < addresses.size() && bucket_of(addresses[index]) < bucket) ++index;
      firsts_[bucket] = index;
    }
  }

  size_t first_from(uint64_t address) const {
    if (addresses_.empty() || address > addresses_.back()) return addresses_.size();
    size_t index = firsts_[bucket_of(std::max(address, addresses_.front()))];
    while (addresses_[index] < address) ++index;
    return index;
  }

 private:
  static constexpr size_t kBucketsPerAddress = 16;

  size_t bucket_of(uint64_t address) const { return (address - addresses_.front()) >> shift_; }

  std::span<const uint64_t> addresses_;
  std::vector<uint32_t> firsts_;
  uint64_t shift_ = 0;
};

class Search {
 public:
  Search(const ElfFile& file, const ElfFile& symbols, std::span<const uint64_t> addresses)
      : symbols_(symbols),
        table_(symbols.symbol_table()),
        order_(file.big_endian() ? Cpu::kPpc64 : Cpu::kX86_64),
        descriptors_(file.machine() == EM_PPC64 ? file.section(".opd") : std::nullopt),
        addresses_(addresses),
        finder_(addresses),
        around_(addresses.size()),
        before_(addresses.size()) {}

  std::vector<FunctionSymbol> run() {
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= table_.symbols.size(); at += sizeof(Elf64_Sym)) {
      Elf64_Sym symbol;
      std::memcpy(&symbol, &table_.symbols[at], sizeof symbol);
      const unsigned type = ELF64_ST_TYPE(symbol.st_info);
      if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF) {
        consider({code_of(to_host(order_, symbol.st_value)), to_host(order_, symbol.st_size),
                  to_host(order_, symbol.st_name), to_host(order_, symbol.st_shndx),
                  static_cast<uint8_t>(ELF64_ST_BIND(symbol.st_info))});
      }
    }
    std::vector<FunctionSymbol> functions(addresses_.size());
    Candidate nearest;
    for (size_t index = 0; index < addresses_.size(); ++index) {
      if (before_[index].name != 0) nearest = before_[index];
      const bool unsized = around_[index].name == 0 && reaches(nearest, addresses_[index]);
      const Candidate& found = unsized ? nearest : around_[index];
      functions[index] = {name_of(found), found.start};
    }
    return functions;
  }

 private:
  // On big-endian ppc64 a function's symbol is its descriptor, whose first word is its code.
  uint64_t code_of(uint64_t value) const {
    if (!descriptors_ || value - descriptors_->address >= descriptors_->size) return value;
    return number_at<uint64_t>(order_, descriptors_->bytes, value - descriptors_->address);
  }

  void consider(const Candidate& symbol) {
    size_t index = finder_.first_from(symbol.start);
    if (index == addresses_.size()) return;
    if (symbol.start > before_[index].start) before_[index] = symbol;
    for (; index < addresses_.size() && addresses_[index] - symbol.start < symbol.size; ++index) {
      if (around_[index].name == 0 || rank(symbol) > rank(around_[index])) around_[index] = symbol;
    }
  }

  // The innermost wins, and among aliases the name that a programmer would have written.
  std::tuple<uint64_t, bool, size_t, bool, size_t> rank(const Candidate& symbol) const {
    const std::string_view name = name_of(symbol);
    return {symbol.start, symbol.binding != STB_LOCAL, ~name.find_first_not_of('_'),
            symbol.binding == STB_GLOBAL, ~name.size()};
  }

  // Assembly often gives no size. Such a function ends where the next begins, which only a full
  // table can tell.
  bool reaches(const Candidate& symbol, uint64_t address) const {
    if (!table_.full || symbol.name == 0 || symbol.size != 0) return false;
    const auto section = symbols_.section(symbol.section);
    return section && address - section->address < section->size;
  }

  std::string_view name_of(const Candidate& symbol) const {
    if (symbol.name == 0 || symbol.name >= table_.names.size()) return {};
    const auto* start = reinterpret_cast<const char*>(&table_.names[symbol.name]);
    const std::string_view name(
        start, strnlen(start, std::min(table_.names.size() - symbol.name, kMaxNameBytes)));
    return name.substr(0, name.find('@'));
  }

  const ElfFile& symbols_;
  ElfFile::SymbolTable table_;
  Cpu order_;
  std::optional<ElfFile::Section> descriptors_;
  std::span<const uint64_t> addresses_;
  AddressFinder finder_;
  std::vector<Candidate> around_;
  std::vector<Candidate> before_;  // the last to start since the previous address
};

}  // namespace

std::vector<FunctionSymbol> find_functions(const ElfFile& file, const ElfFile& symbols,
                                           std::span<const uint64_t> addresses) {
  return Search(file, symbols, addresses).run();
}

}  // namespace epitaph
