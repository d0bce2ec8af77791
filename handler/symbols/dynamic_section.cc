#include "handler/symbols/dynamic_section.h"

#include <elf.h>
#include <libelf.h>

#include <algorithm>
#include <cstddef>
#include <string>

namespace epitaph {
namespace {

constexpr size_t kMaxEntries = 4096;
constexpr uint32_t kMaxChain = 4096;
constexpr uint32_t kMaxBuckets = 1 << 20;
constexpr uint64_t kMaxImports = 1 << 16;
constexpr size_t kMaxImportName = 512;
constexpr uint32_t kMaxVersions = 256;

}  // namespace

DynamicSection::DynamicSection(Cpu cpu, Memory& memory, const Module& module)
    : cpu_(cpu), memory_(memory), module_(module) {
  for (size_t index = 0; module.dynamic && index < kMaxEntries; ++index) {
    const auto entry = memory.read<Elf64_Dyn>(module.dynamic + index * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) break;
    const uint64_t value = to_host(cpu, entry->d_un.d_val);
    // glibc relocates these in place. musl does not, and nobody does in the vDSO.
    const Address address(module.range.contains(Address(value)) ? value : value + module.load_bias);
    const int64_t tag = to_host(cpu, entry->d_tag);
    if (tag == DT_SYMTAB) symbols_ = address;
    if (tag == DT_STRTAB) names_ = address;
    if (tag == DT_STRSZ) names_size_ = value;
    if (tag == DT_GNU_HASH) gnu_hash_ = address;
    if (tag == DT_HASH) elf_hash_ = address;
    if (tag == DT_DEBUG) debug_ = Address(value);
    if (tag == DT_JMPREL) call_relocations_ = address;
    if (tag == DT_PLTRELSZ) call_relocations_size_ = value;
    if (tag == DT_VERSYM) versions_ = address;
    if (tag == DT_VERNEED) needed_versions_ = address;
  }
}

std::vector<DynamicSection::Import> DynamicSection::imports_bound_to(Address target) const {
  std::vector<Import> imports;
  const uint64_t count = std::min(call_relocations_size_ / sizeof(Elf64_Rela), kMaxImports);
  for (uint64_t index = 0; index < count && imports.size() < kMaxEntries; ++index) {
    const auto entry = memory_.read<Elf64_Rela>(call_relocations_ + index * sizeof(Elf64_Rela));
    if (!entry) break;
    const Address slot(module_.load_bias + to_host(cpu_, entry->r_offset));
    if (memory_.read<uint64_t>(cpu_, slot) != target.value()) continue;
    const uint64_t symbol = ELF64_R_SYM(to_host(cpu_, entry->r_info));
    imports.push_back(
        {slot, name_at(symbols_ + symbol * sizeof(Elf64_Sym)), needed_version(symbol)});
  }
  return imports;
}

std::string DynamicSection::name_at(Address reference) const {
  const uint32_t offset = entry(reference, 0);
  return offset < names_size_ ? memory_.read_string(names_ + offset, kMaxImportName).value_or("")
                              : "";
}

std::string DynamicSection::needed_version(uint64_t symbol) const {
  if (!versions_ || !needed_versions_) return {};
  const auto wanted = memory_.read<uint16_t>(cpu_, versions_ + symbol * sizeof(Elf64_Versym));
  const auto next = [&](Address record, size_t link) {
    const uint32_t distance = entry(record + link, 0);
    return distance != 0 ? record + distance : Address();
  };
  uint32_t steps = 0;
  for (Address file = needed_versions_; file && ++steps < kMaxVersions;
       file = next(file, offsetof(Elf64_Verneed, vn_next))) {
    for (Address version = next(file, offsetof(Elf64_Verneed, vn_aux));
         version && ++steps < kMaxVersions;
         version = next(version, offsetof(Elf64_Vernaux, vna_next))) {
      if (memory_.read<uint16_t>(cpu_, version + offsetof(Elf64_Vernaux, vna_other)) == wanted) {
        return name_at(version + offsetof(Elf64_Vernaux, vna_name));
      }
    }
  }
  return {};
}

std::optional<Address> DynamicSection::find(std::string_view name) const {
  if (gnu_hash_) return find_by_gnu_hash(name);
  return elf_hash_ ? find_by_elf_hash(name) : std::nullopt;
}

AddressRange DynamicSection::symbols() const {
  return {symbols_, symbols_ + symbol_count() * sizeof(Elf64_Sym)};
}

uint32_t DynamicSection::entry(Address table, uint64_t index) const {
  return memory_.read<uint32_t>(cpu_, table + index * 4).value_or(0);
}

DynamicSection::GnuHash DynamicSection::gnu_hash() const {
  GnuHash table{entry(gnu_hash_, 0), entry(gnu_hash_, 1)};
  table.buckets = gnu_hash_ + 16 + uint64_t{entry(gnu_hash_, 2)} * 8;
  table.chains = table.buckets + (uint64_t{table.bucket_count} - table.first_symbol) * 4;
  return table;
}

std::optional<Address> DynamicSection::match(uint32_t index, std::string_view name) const {
  const auto symbol = memory_.read<Elf64_Sym>(symbols_ + uint64_t{index} * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF ||
      memory_.read_string(names_ + to_host(cpu_, symbol->st_name), name.size() + 1) != name) {
    return std::nullopt;
  }
  return Address(module_.load_bias + to_host(cpu_, symbol->st_value));
}

std::optional<Address> DynamicSection::find_by_gnu_hash(std::string_view name) const {
  const GnuHash table = gnu_hash();
  if (table.bucket_count == 0) return std::nullopt;
  const auto hash = static_cast<uint32_t>(elf_gnu_hash(std::string(name).c_str()));
  const uint32_t first = entry(table.buckets, hash % table.bucket_count);
  for (uint32_t index = first; first != 0 && index - first < kMaxChain; ++index) {
    const uint32_t chained = entry(table.chains, index);
    if ((chained | 1) == (hash | 1)) {
      if (const auto address = match(index, name)) return address;
    }
    if (chained & 1) break;
  }
  return std::nullopt;
}

std::optional<Address> DynamicSection::find_by_elf_hash(std::string_view name) const {
  const uint64_t bucket_count = entry(elf_hash_, 0);
  if (bucket_count == 0) return std::nullopt;
  uint32_t index = entry(elf_hash_, 2 + elf_hash(std::string(name).c_str()) % bucket_count);
  for (uint32_t length = 0; index != 0 && length < kMaxChain; ++length) {
    if (const auto address = match(index, name)) return address;
    index = entry(elf_hash_, 2 + bucket_count + index);
  }
  return std::nullopt;
}

uint64_t DynamicSection::symbol_count() const {
  if (elf_hash_) return entry(elf_hash_, 1);
  if (!gnu_hash_) return 0;
  // Symbols are sorted by bucket, so the last is at the end of the last chain.
  const GnuHash table = gnu_hash();
  uint64_t last = 0;
  for (uint32_t bucket = std::min(table.bucket_count, kMaxBuckets); bucket > 0 && last == 0;) {
    last = entry(table.buckets, --bucket);
  }
  if (last == 0) return 0;
  for (uint32_t length = 0; length < kMaxChain && !(entry(table.chains, last) & 1); ++length) {
    ++last;
  }
  return last + 1;
}

}  // namespace epitaph
