#include <elf.h>
#include <link.h>

#include <algorithm>
#include <climits>
#include <unordered_set>

#include "handler/core/loaded_files.h"
#include "handler/symbols/dynamic_section.h"

namespace epitaph {
namespace {

constexpr size_t kMaxLibraries = 16384;

class Loader {
 public:
  Loader(Dump& dump, BinaryFinder& finder, DumpMemory& memory)
      : dump_(dump), finder_(finder), memory_(memory) {}

  std::vector<Mapping> run() {
    const Address debug = load_program();
    Address link = debug ? pointer_at(debug + offsetof(r_debug, r_map)) : Address();
    std::unordered_set<Address> seen;
    for (; link && seen.size() < kMaxLibraries && seen.insert(link).second;
         link = pointer_at(link + offsetof(link_map, l_next))) {
      load_library(link);
    }
    return std::move(files_);
  }

 private:
  Address pointer_at(Address address) {
    return Address(memory_.read<uint64_t>(dump_.cpu, address).value_or(0));
  }

  // Finds the file whose first byte is at `start`, unless the dump has enough of it without.
  std::optional<ElfHeaders> load(Address start, BinaryFinder::Wanted wanted) {
    auto headers = ElfHeaders::read(dump_.cpu, memory_, start);
    if (headers) wanted.build_id = headers->build_id(dump_.cpu, memory_);
    const auto binary = finder_.find(wanted);
    if (binary) {
      headers = binary->headers;
      headers->load_bias += start.value();
      headers->end += start.value();
    }
    if (headers) map(*headers, dump_.paths.emplace_back(wanted.path), binary);
    return headers;
  }

  void map(const ElfHeaders& headers, std::string_view path, const std::optional<Binary>& binary) {
    constexpr uint64_t kMask = 4095;
    for (const Segment& segment : headers.segments) {
      if (segment.type != PT_LOAD) continue;
      const uint64_t start = headers.load_bias + segment.address;
      const Mapping& file = files_.emplace_back(Mapping{
          .range = {Address(start & ~kMask), Address((start + segment.file_size + kMask) & ~kMask)},
          .offset = segment.offset & ~kMask,
          .path = path,
          .readable = true,
          .writable = (segment.flags & PF_W) != 0,
          .executable = (segment.flags & PF_X) != 0});
      if (binary) memory_.back(file, binary->path);
    }
  }

  // Returns where the loader's r_debug is.
  Address load_program() {
    // Every linker puts the program headers right after the file's own.
    const Address start = Address(dump_.auxiliary(AT_PHDR)) - sizeof(Elf64_Ehdr);
    const Address entry(dump_.auxiliary(AT_ENTRY));
    const std::string path = dump_.facts.executable;
    const auto headers =
        load(start, {.path = path, .is_program = true, .fits = [&](const ElfHeaders& own) {
                       return own.segments.size() == dump_.auxiliary(AT_PHNUM) &&
                              start + own.entry.value() == entry;
                     }});
    if (!headers) return {};
    const Module program{.range = {start, headers->end},
                         .load_bias = headers->load_bias,
                         .dynamic = headers->address_of(PT_DYNAMIC)};
    return DynamicSection(dump_.cpu, memory_, program).debug();
  }

  void load_library(Address link) {
    const auto path = memory_.read_string(pointer_at(link + offsetof(link_map, l_name)), PATH_MAX);
    // The program has no name here, and the vDSO no directory.
    if (!path || path->find('/') == path->npos) return;
    // A library is linked for address 0, so its bias is its start.
    const Address start = pointer_at(link + offsetof(link_map, l_addr));
    const Address dynamic = pointer_at(link + offsetof(link_map, l_ld));
    load(start, {.path = *path, .fits = [&](const ElfHeaders& own) {
                   return start + own.address_of(PT_DYNAMIC).value() == dynamic;
                 }});
  }

  Dump& dump_;
  BinaryFinder& finder_;
  DumpMemory& memory_;
  std::vector<Mapping> files_;
};

}  // namespace

std::vector<Mapping> load_linked_files(Dump& dump, BinaryFinder& finder, DumpMemory& memory) {
  return Loader(dump, finder, memory).run();
}

}  // namespace epitaph
