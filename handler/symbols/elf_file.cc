#include "handler/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include <cstring>

#include "handler/symbols/dynamic_section.h"
#include "handler/symbols/elf_headers.h"

namespace epitaph {
namespace {

// The image is sparse: only what is copied takes memory.
constexpr uint64_t kMaxImageBytes = uint64_t{4} << 30;
constexpr uint64_t kMaxCopiedBytes = 64 << 20;
constexpr uint64_t kMaxUnpackedBytes = 80 << 20;
constexpr uint64_t kMaxInflation = 1024;  // as zlib has by its nature
constexpr uint32_t kZstd = 2;             // ELFCOMPRESS_ZSTD, which glibc 2.36 lacks

// Fills parts of a file's image from the memory that they were loaded into.
struct ImageCopier {
  Memory& memory;
  const ElfHeaders& headers;
  std::span<std::byte> image;

  // Stops at the end of the segment that the range starts in.
  std::span<const std::byte> copy(Address start, uint64_t size) const {
    for (const Segment& segment : headers.segments) {
      const uint64_t skipped = start.value() - headers.load_bias - segment.address;
      if (segment.type != PT_LOAD || skipped >= segment.file_size) continue;
      const auto part = image.subspan(
          segment.offset + skipped, std::min({size, segment.file_size - skipped, kMaxCopiedBytes}));
      if (memory.read_bytes(start, part)) return part;
    }
    return {};
  }
  std::span<const std::byte> copy(AddressRange range) const {
    return copy(range.start, range.size());
  }
};

// 0 when a segment lies past the limit.
uint64_t image_size(const ElfHeaders& headers) {
  uint64_t size = 0;
  for (const Segment& segment : headers.segments) {
    if (segment.type != PT_LOAD) continue;
    if (segment.offset > kMaxImageBytes || segment.file_size > kMaxImageBytes) return 0;
    size = std::max(size, segment.offset + segment.file_size);
  }
  return size;
}

}  // namespace

void ElfFile::Unmap::operator()(std::byte* start) const { munmap(start, size); }

std::unique_ptr<ElfFile> ElfFile::adopt(Elf* elf) {
  std::unique_ptr<ElfFile> file(new ElfFile(elf));
  if (elf_kind(elf) != ELF_K_ELF || !elf64_getehdr(elf)) return nullptr;
  return file;
}

ElfFile::Image ElfFile::reserve(size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), Unmap{size}};
}

std::unique_ptr<ElfFile> ElfFile::adopt(Image image, size_t size) {
  elf_version(EV_CURRENT);
  auto file = adopt(elf_memory(reinterpret_cast<char*>(image.get()), size));
  if (file) file->image_ = std::move(image);
  return file;
}

std::unique_ptr<ElfFile> ElfFile::open(int fd) {
  elf_version(EV_CURRENT);
  auto file = adopt(elf_begin(fd, ELF_C_READ_MMAP, nullptr));
  if (!file || elf_cntl(file->elf_, ELF_C_FDREAD) != 0) return nullptr;
  return file;
}

std::unique_ptr<ElfFile> ElfFile::copy(Cpu cpu, Memory& memory, const Module& module) {
  const auto headers = ElfHeaders::read(cpu, memory, module.range.start, module.segment_table);
  const uint64_t size = headers ? image_size(*headers) : 0;
  if (size < sizeof(Elf64_Ehdr)) return nullptr;
  Image image = reserve(size);
  if (!image) return nullptr;

  const ImageCopier copier{memory, *headers, {image.get(), size}};
  copier.copy(module.range.start, sizeof(Elf64_Ehdr));
  copier.copy(headers->segment_table, headers->segments.size() * sizeof(Elf64_Phdr));
  auto* header = reinterpret_cast<Elf64_Ehdr*>(image.get());
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  if (module.eh_frame_hdr) {
    // The header points at .eh_frame, which some linkers put before it.
    const int32_t distance = memory.read<int32_t>(cpu, module.eh_frame_hdr + 4).value_or(0);
    copier.copy(module.eh_frame_hdr + std::min<int64_t>(0, int64_t{distance} + 4), kMaxCopiedBytes);
  }
  const DynamicSection dynamic(cpu, memory, module);
  const SymbolTable exports{copier.copy(dynamic.symbols()), copier.copy(dynamic.names())};

  auto file = adopt(std::move(image), size);
  if (file) file->copied_exports_ = exports;
  return file;
}

std::unique_ptr<ElfFile> ElfFile::unpack_symbols() const {
  const auto packed = section(".gnu_debugdata");
  Image image = packed ? reserve(kMaxUnpackedBytes) : Image(nullptr, Unmap{0});
  uint64_t memory_limit = kMaxUnpackedBytes;
  size_t read = 0;
  size_t size = 0;
  if (!image ||
      lzma_stream_buffer_decode(&memory_limit, 0, nullptr,
                                reinterpret_cast<const uint8_t*>(packed->bytes.data()), &read,
                                packed->bytes.size(), reinterpret_cast<uint8_t*>(image.get()),
                                &size, kMaxUnpackedBytes) != LZMA_OK) {
    return nullptr;
  }
  return adopt(std::move(image), size);
}

Result<> ElfFile::inflate_zstd_sections() const {
  const Cpu order = big_endian() ? Cpu::kPpc64 : Cpu::kX86_64;
  for (Elf_Scn* one = elf_nextscn(elf_, nullptr); one; one = elf_nextscn(elf_, one)) {
    const auto packed = section(elf_ndxscn(one));
    if (!packed || !packed->compressed || packed->bytes.size() < sizeof(Elf64_Chdr) ||
        number_at<uint32_t>(order, packed->bytes, offsetof(Elf64_Chdr, ch_type)) != kZstd) {
      continue;
    }
    const auto size = number_at<uint64_t>(order, packed->bytes, offsetof(Elf64_Chdr, ch_size));
    const auto frames = packed->bytes.subspan(sizeof(Elf64_Chdr));
    if (size > std::max(kMaxUnpackedBytes, frames.size() * kMaxInflation)) {
      return failure("a section that zstd compressed claims {} bytes", size);
    }
    Image image = reserve(size);
    if (!image || ZSTD_decompress(image.get(), size, frames.data(), frames.size()) != size) {
      return failure("a section that zstd compressed is damaged");
    }
    GElf_Shdr header;
    gelf_getshdr(one, &header);
    header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
    Elf_Data* data = gelf_update_shdr(one, &header) ? elf_getdata(one, nullptr) : nullptr;
    if (!data) return failure("libelf: {}", elf_errmsg(-1));
    data->d_buf = inflated_.emplace_back(std::move(image)).get();
    data->d_size = size;
  }
  return {};
}

ElfFile::~ElfFile() { elf_end(elf_); }

bool ElfFile::big_endian() const { return elf64_getehdr(elf_)->e_ident[EI_DATA] == ELFDATA2MSB; }

uint16_t ElfFile::machine() const { return elf64_getehdr(elf_)->e_machine; }

std::span<const std::byte> ElfFile::bytes() const {
  size_t size = 0;
  const char* start = elf_rawfile(elf_, &size);
  return std::as_bytes(std::span(start, size));
}

std::string ElfFile::build_id() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &id);
  return size > 0 ? to_hex({static_cast<const std::byte*>(id), static_cast<size_t>(size)}) : "";
}

std::optional<ElfFile::Section> ElfFile::section(size_t index) const {
  GElf_Shdr header;
  if (!gelf_getshdr(elf_getscn(elf_, index), &header)) return std::nullopt;
  Section section{header.sh_addr, header.sh_size, {}, (header.sh_flags & SHF_COMPRESSED) != 0};
  const auto all = bytes();
  if (header.sh_type != SHT_NOBITS && header.sh_offset <= all.size() &&
      header.sh_size <= all.size() - header.sh_offset) {
    section.bytes = all.subspan(header.sh_offset, header.sh_size);
  }
  return section;
}

std::optional<ElfFile::Section> ElfFile::section(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return std::nullopt;
  for (Elf_Scn* one = elf_nextscn(elf_, nullptr); one; one = elf_nextscn(elf_, one)) {
    GElf_Shdr header;
    const char* own =
        gelf_getshdr(one, &header) ? elf_strptr(elf_, names, header.sh_name) : nullptr;
    if (own && own == name) return section(elf_ndxscn(one));
  }
  return std::nullopt;
}

ElfFile::SymbolTable ElfFile::symbol_table() const {
  SymbolTable table = copied_exports_;
  for (Elf_Scn* one = elf_nextscn(elf_, nullptr); one && !table.full;
       one = elf_nextscn(elf_, one)) {
    GElf_Shdr header;
    if (!gelf_getshdr(one, &header)) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    const auto symbols = section(elf_ndxscn(one));
    const auto names = section(header.sh_link);
    if (symbols && names) table = {symbols->bytes, names->bytes, header.sh_type == SHT_SYMTAB};
  }
  return table;
}

std::string build_id_path(std::string_view build_id) {
  if (build_id.size() < 4) return {};
  return std::string(build_id).insert(2, "/");
}

}  // namespace epitaph
