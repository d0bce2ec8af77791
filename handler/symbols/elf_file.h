#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "handler/target/memory.h"
#include "schema/base/result.h"

struct Elf;

namespace epitaph {

struct Module;

// A 64-bit ELF file, mapped. Belongs to one thread.
class ElfFile {
 public:
  struct Section {
    uint64_t address = 0;
    uint64_t size = 0;
    std::span<const std::byte> bytes;  // empty when the file does not hold them
    bool compressed = false;
  };
  struct SymbolTable {
    std::span<const std::byte> symbols;
    std::span<const std::byte> names;
    bool full = false;  // .symtab, as opposed to the exports
  };

  // Null when it is no such file. The descriptor may be closed afterwards.
  static std::unique_ptr<ElfFile> open(int fd);
  // Rebuilds a loaded module's exports and call-frame information from memory.
  static std::unique_ptr<ElfFile> copy(Cpu cpu, Memory& memory, const Module& module);
  ~ElfFile();

  // The file within .gnu_debugdata, if there is one. Red Hat's binaries keep the names of the
  // functions that they do not export there.
  std::unique_ptr<ElfFile> unpack_symbols() const;

  // Makes libelf give out the DWARF sections that zstd has compressed, which it cannot do itself.
  Result<> inflate_zstd_sections() const;

  Elf* elf() const { return elf_; }
  bool big_endian() const;
  uint16_t machine() const;
  std::span<const std::byte> bytes() const;
  // In lower-case hex, or empty.
  std::string build_id() const;

  std::optional<Section> section(std::string_view name) const;
  std::optional<Section> section(size_t index) const;
  // The fullest that it has.
  SymbolTable symbol_table() const;

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* start) const;
  };
  using Image = std::unique_ptr<std::byte, Unmap>;

  static Image reserve(size_t size);
  static std::unique_ptr<ElfFile> adopt(Elf* elf);
  static std::unique_ptr<ElfFile> adopt(Image image, size_t size);
  explicit ElfFile(Elf* elf) : elf_(elf) {}

  Elf* elf_;
  Image image_{nullptr, Unmap{0}};
  SymbolTable copied_exports_;
  mutable std::vector<Image> inflated_;
};

// "ab/cdef..." under a .build-id directory, or empty for an id that is too short.
std::string build_id_path(std::string_view build_id);

}  // namespace epitaph
