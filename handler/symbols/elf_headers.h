#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "handler/target/mapping.h"
#include "handler/target/memory.h"

namespace epitaph {

struct Segment {
  uint32_t type = 0;
  uint32_t flags = 0;
  uint64_t offset = 0;
  uint64_t address = 0;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
  uint64_t alignment = 0;

  // From the bytes of an Elf64_Phdr.
  static Segment decode(Cpu cpu, std::span<const std::byte> bytes);
};

// The headers of an ELF file that is loaded in a target.
struct ElfHeaders {
  std::vector<Segment> segments;
  Address segment_table;
  uint64_t load_bias = 0;
  Address entry;
  Address end;  // of the last segment

  // `start` is where the file's first byte is. Nothing unless a 64-bit program or library is there.
  // Without `segment_table`, that is taken to lie as far from `start` as it does in the file.
  static std::optional<ElfHeaders> read(Cpu cpu, Memory& memory, Address start,
                                        Address segment_table = {});
  // The same for the file that is mapped by the first of `mappings`, which are sorted. It also
  // finds a table that patchelf has moved to a segment of its own.
  static std::optional<ElfHeaders> read(Cpu cpu, Memory& memory, std::span<const Mapping> mappings);

  // Of the first segment of this type, or null.
  Address address_of(uint32_t type) const;
  // In lower-case hex, or empty.
  std::string build_id(Cpu cpu, Memory& memory) const;
};

struct Note {
  std::string_view owner;
  uint32_t type = 0;
  std::span<const std::byte> content;
};

// Visits the notes that are whole.
void for_each_note(Cpu cpu, std::span<const std::byte> notes, uint64_t alignment,
                   const std::function<void(const Note&)>& visit);

std::string to_hex(std::span<const std::byte> bytes);

}  // namespace epitaph
