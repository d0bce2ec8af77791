#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "handler/symbols/modules.h"

namespace epitaph {

// A module's dynamic section and symbols, read from the target's memory.
class DynamicSection {
 public:
  // `memory` and `module` outlive this.
  DynamicSection(Cpu cpu, Memory& memory, const Module& module);

  // Where a symbol that the module defines is.
  std::optional<Address> find(std::string_view name) const;

  struct Import {
    Address slot;  // in the global offset table
    std::string name;
    std::string version;
  };
  // The functions that it imports, and whose slots hold `target`.
  std::vector<Import> imports_bound_to(Address target) const;

  AddressRange symbols() const;
  AddressRange names() const { return {names_, names_ + names_size_}; }
  // The loader's r_debug, in a program that has started.
  Address debug() const { return debug_; }

 private:
  struct GnuHash {
    uint32_t bucket_count;
    uint32_t first_symbol;
    Address buckets;
    Address chains;  // where the entry of symbol 0 would be
  };

  uint32_t entry(Address table, uint64_t index) const;
  GnuHash gnu_hash() const;
  std::optional<Address> match(uint32_t index, std::string_view name) const;
  std::optional<Address> find_by_gnu_hash(std::string_view name) const;
  std::optional<Address> find_by_elf_hash(std::string_view name) const;
  uint64_t symbol_count() const;
  std::string name_at(Address reference) const;
  std::string needed_version(uint64_t symbol) const;

  Cpu cpu_;
  Memory& memory_;
  const Module& module_;
  Address symbols_;
  Address names_;
  uint64_t names_size_ = 0;
  Address gnu_hash_;
  Address elf_hash_;
  Address debug_;
  Address call_relocations_;
  uint64_t call_relocations_size_ = 0;
  Address versions_;
  Address needed_versions_;
};

}  // namespace epitaph
