#include "handler/symbols/elf_headers.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace epitaph {
namespace {

constexpr size_t kMaxSegments = 256;
constexpr size_t kMaxNoteBytes = 4096;
constexpr size_t kMaxBuildIdBytes = 64;

}  // namespace

Segment Segment::decode(Cpu cpu, std::span<const std::byte> bytes) {
  const auto word = [&](size_t offset) { return number_at<uint64_t>(cpu, bytes, offset); };
  return {.type = number_at<uint32_t>(cpu, bytes, offsetof(Elf64_Phdr, p_type)),
          .flags = number_at<uint32_t>(cpu, bytes, offsetof(Elf64_Phdr, p_flags)),
          .offset = word(offsetof(Elf64_Phdr, p_offset)),
          .address = word(offsetof(Elf64_Phdr, p_vaddr)),
          .file_size = word(offsetof(Elf64_Phdr, p_filesz)),
          .memory_size = word(offsetof(Elf64_Phdr, p_memsz)),
          .alignment = word(offsetof(Elf64_Phdr, p_align))};
}

std::optional<ElfHeaders> ElfHeaders::read(Cpu cpu, Memory& memory, Address start,
                                           Address segment_table) {
  const auto header = memory.read<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  ElfHeaders headers;
  const size_t count = std::min<size_t>(to_host(cpu, header->e_phnum), kMaxSegments);
  const Address table = segment_table ? segment_table : start + to_host(cpu, header->e_phoff);
  headers.segment_table = table;
  headers.segments.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    std::array<std::byte, sizeof(Elf64_Phdr)> bytes;
    if (!memory.read_bytes(table + index * bytes.size(), bytes)) return std::nullopt;
    const Segment& segment = headers.segments.emplace_back(Segment::decode(cpu, bytes));
    if (segment.type != PT_LOAD) continue;
    if (!headers.end) headers.load_bias = start.value() - (segment.address - segment.offset);
    headers.end =
        std::max(headers.end, Address(headers.load_bias + segment.address + segment.memory_size));
  }
  if (headers.end <= start) return std::nullopt;
  if (header->e_entry) headers.entry = Address(headers.load_bias + to_host(cpu, header->e_entry));
  return headers;
}

std::optional<ElfHeaders> ElfHeaders::read(Cpu cpu, Memory& memory,
                                           std::span<const Mapping> mappings) {
  const Mapping& first = mappings.front();
  const Address start = first.range.start;
  const uint64_t offset =
      memory.read<uint64_t>(cpu, start + offsetof(Elf64_Ehdr, e_phoff)).value_or(0);
  if (offset < first.range.size()) return read(cpu, memory, start);
  for (const Mapping& mapping : mappings.first(std::min(mappings.size(), kMaxSegments))) {
    if (mapping.path != first.path || offset - mapping.offset >= mapping.range.size()) continue;
    // Other mappings may show the same page of the file, cleared or relocated.
    const Address table = mapping.range.start + (offset - mapping.offset);
    auto headers = read(cpu, memory, start, table);
    if (headers && std::ranges::any_of(headers->segments, [&](const Segment& segment) {
          return segment.type == PT_LOAD && offset - segment.offset < segment.file_size &&
                 headers->load_bias + segment.address + (offset - segment.offset) == table.value();
        })) {
      return headers;
    }
  }
  return std::nullopt;
}

Address ElfHeaders::address_of(uint32_t type) const {
  const auto found = std::ranges::find(segments, type, &Segment::type);
  return found == segments.end() ? Address() : Address(load_bias + found->address);
}

std::string ElfHeaders::build_id(Cpu cpu, Memory& memory) const {
  std::string id;
  for (const Segment& segment : segments) {
    if (segment.type != PT_NOTE || !id.empty()) continue;
    std::vector<std::byte> notes(std::min<uint64_t>(segment.file_size, kMaxNoteBytes));
    if (!memory.read_bytes(Address(load_bias + segment.address), notes)) continue;
    for_each_note(cpu, notes, segment.alignment, [&](const Note& note) {
      if (note.owner == "GNU" && note.type == NT_GNU_BUILD_ID &&
          note.content.size() <= kMaxBuildIdBytes) {
        id = to_hex(note.content);
      }
    });
  }
  return id;
}

void for_each_note(Cpu cpu, std::span<const std::byte> notes, uint64_t alignment,
                   const std::function<void(const Note&)>& visit) {
  const uint64_t mask = alignment == 8 ? 7 : 3;
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const uint64_t owner_size = number_at<uint32_t>(cpu, notes, offsetof(Elf64_Nhdr, n_namesz));
    const uint64_t size = number_at<uint32_t>(cpu, notes, offsetof(Elf64_Nhdr, n_descsz));
    const uint64_t content = (sizeof(Elf64_Nhdr) + owner_size + mask) & ~mask;
    if (content + size > notes.size()) return;
    const auto* owner = reinterpret_cast<const char*>(notes.data()) + sizeof(Elf64_Nhdr);
    visit({{owner, strnlen(owner, owner_size)},
           number_at<uint32_t>(cpu, notes, offsetof(Elf64_Nhdr, n_type)),
           notes.subspan(content, size)});
    notes = notes.subspan(std::min<uint64_t>((content + size + mask) & ~mask, notes.size()));
  }
}

std::string to_hex(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * 2);
  for (const std::byte byte : bytes) {
    text += kDigits[std::to_integer<size_t>(byte) >> 4];
    text += kDigits[std::to_integer<size_t>(byte) & 15];
  }
  return text;
}

}  // namespace epitaph
