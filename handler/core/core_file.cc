#include "handler/core/core_file.h"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>

#include "handler/arch/arch.h"
#include "handler/core/core_input.h"
#include "handler/core/core_notes.h"
#include "handler/symbols/elf_headers.h"

namespace epitaph {
namespace {

// Enough for a million mappings, and for tens of thousands of threads with all their registers.
constexpr uint64_t kMaxSegments = 1 << 21;
constexpr uint64_t kMaxNoteBytes = 512 << 20;

class CoreReader final : public DumpReader {
 public:
  CoreReader(UniqueFd file, uint64_t size) : file_(std::move(file)), size_(size) {}

  // Short where the file ends.
  std::vector<std::byte> bytes_at(uint64_t offset, uint64_t count) const {
    std::vector<std::byte> bytes(offset < size_ ? std::min(count, size_ - offset) : 0);
    bytes.resize(read_at(offset, bytes));
    return bytes;
  }

  void hold(std::vector<Segment> loads) {
    loads_ = std::move(loads);
    std::ranges::sort(loads_, {}, &Segment::address);
  }

  std::optional<size_t> read(Address address, std::span<std::byte> out) override {
    const auto after = std::ranges::upper_bound(loads_, address.value(), {}, &Segment::address);
    if (after == loads_.begin()) return std::nullopt;
    const Segment& load = after[-1];
    const uint64_t skipped = address.value() - load.address;
    if (skipped >= load.file_size) return std::nullopt;
    return read_at(load.offset + skipped,
                   out.first(std::min(out.size(), load.file_size - skipped)));
  }

 private:
  size_t read_at(uint64_t offset, std::span<std::byte> out) const {
    return std::max<ssize_t>(
        0, pread(file_.get(), out.data(), out.size(), static_cast<off_t>(offset)));
  }

  UniqueFd file_;
  uint64_t size_;
  std::vector<Segment> loads_;
};

std::vector<Segment> read_segments(Cpu cpu, const CoreReader& reader,
                                   std::span<const std::byte> header) {
  const auto table = number_at<uint64_t>(cpu, header, offsetof(Elf64_Ehdr, e_phoff));
  uint64_t count = number_at<uint16_t>(cpu, header, offsetof(Elf64_Ehdr, e_phnum));
  if (count == PN_XNUM) {
    // The true count is in a section header. The kernel writes that last, so a cut loses it, but
    // it also starts the notes right after this table.
    const auto section = reader.bytes_at(
        number_at<uint64_t>(cpu, header, offsetof(Elf64_Ehdr, e_shoff)), sizeof(Elf64_Shdr));
    count = number_at<uint32_t>(cpu, section, offsetof(Elf64_Shdr, sh_info));
    const Segment first = Segment::decode(cpu, reader.bytes_at(table, sizeof(Elf64_Phdr)));
    if (count == 0) count = (first.offset - table) / sizeof(Elf64_Phdr);
  }
  const auto bytes = reader.bytes_at(table, std::min(count, kMaxSegments) * sizeof(Elf64_Phdr));
  std::vector<Segment> segments;
  for (size_t at = 0; at + sizeof(Elf64_Phdr) <= bytes.size(); at += sizeof(Elf64_Phdr)) {
    segments.push_back(Segment::decode(cpu, std::span(bytes).subspan(at)));
  }
  return segments;
}

int64_t written_us(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  return status.st_mtim.tv_sec * 1'000'000 + status.st_mtim.tv_nsec / 1000;
}

}  // namespace

Result<Dump> read_core(UniqueFd fd, const std::string& name) {
  Dump dump{.time_us = written_us(fd.get())};
  auto file = seekable_core(std::move(fd), name);
  if (!file) return file.error();
  const uint64_t size = lseek(file->get(), 0, SEEK_END);
  auto reader = std::make_unique<CoreReader>(*std::move(file), size);

  const auto header = reader->bytes_at(0, sizeof(Elf64_Ehdr));
  const bool big_endian = number_at<uint8_t>(kHostCpu, header, EI_DATA) == ELFDATA2MSB;
  const auto machine = number_at<uint16_t>(big_endian ? Cpu::kPpc64 : Cpu::kX86_64, header,
                                           offsetof(Elf64_Ehdr, e_machine));
  const auto cpu = cpu_of_elf(machine, big_endian);
  if (!cpu) {
    return failure("{} is from a CPU (ELF machine {}) other than x86-64, aarch64 and ppc64", name,
                   machine);
  }
  dump.cpu = *cpu;

  uint64_t full_size = 0;
  uint64_t note_bytes_left = std::min(kMaxNoteBytes, size);
  std::vector<Segment> loads;
  for (const Segment& segment : read_segments(*cpu, *reader, header)) {
    if (segment.file_size > 0) full_size = std::max(full_size, segment.offset + segment.file_size);
    if (segment.type == PT_NOTE) {
      const auto notes =
          reader->bytes_at(segment.offset, std::min(segment.file_size, note_bytes_left));
      note_bytes_left -= notes.size();
      read_core_notes(notes, dump);
    } else if (segment.type == PT_LOAD) {
      loads.push_back(segment);
      dump.regions.push_back(
          {.range = {Address(segment.address), Address(segment.address + segment.memory_size)},
           .readable = (segment.flags & PF_R) != 0,
           .writable = (segment.flags & PF_W) != 0,
           .executable = (segment.flags & PF_X) != 0});
    }
  }
  const std::string cut = fmt::format("truncated: it has {} of its {} bytes", size, full_size);
  if (dump.threads.empty() && full_size > size) {
    return failure("{} is {}, and its list of threads is among those lost", name, cut);
  }
  if (dump.threads.empty()) return failure("{} is cut off or damaged: it lists no thread", name);
  if (full_size > size)
    dump.lacks.push_back({"some of the process's memory", "the core is " + cut});
  reader->hold(std::move(loads));
  dump.reader = std::move(reader);
  return dump;
}

}  // namespace epitaph
