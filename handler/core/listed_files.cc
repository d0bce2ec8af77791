#include <elf.h>

#include <algorithm>

#include "handler/core/loaded_files.h"

namespace epitaph {
namespace {

// gdb leaves out of its cores the regions that it did not dump, and their permissions with them.
void take_permissions(const Dump& dump, const ElfHeaders* headers, Mapping& file) {
  if (const Mapping* region = mapping_at(dump.regions, file.range.start)) {
    file.readable = region->readable;
    file.writable = region->writable;
    file.executable = region->executable;
    return;
  }
  file.readable = true;
  file.executable = headers && std::ranges::any_of(headers->segments, [&](const Segment& segment) {
                      const Address start(headers->load_bias + segment.address);
                      return segment.type == PT_LOAD && (segment.flags & PF_X) &&
                             start < file.range.end &&
                             file.range.start < start + segment.memory_size;
                    });
}

// `run` is the neighbouring mappings of one file.
void load_run(const Dump& dump, std::span<Mapping> run, BinaryFinder& finder, DumpMemory& memory) {
  const Mapping& first = run.front();
  auto headers = ElfHeaders::read(dump.cpu, memory, run);
  for (Mapping& file : run) take_permissions(dump, headers ? &*headers : nullptr, file);
  const bool runs = std::ranges::any_of(run, &Mapping::executable);
  // The dump lacks its first page, or the page that patchelf moved its program headers to.
  const bool unknown =
      !headers && memory.read_string(first.range.start, SELFMAG).value_or(ELFMAG) == ELFMAG;

  std::optional<std::string> path;
  if (first.path.ends_with(".jsa")) {
    // HotSpot's class archive holds the names of its classes and methods.
    if (!first.deleted) path = finder.find_data(first.path);
  } else if (first.offset == 0 && (runs || run.size() > 1) && (headers || unknown)) {
    const AddressRange all{first.range.start, run.back().range.end};
    auto binary = finder.find({.path = first.path,
                               .build_id = headers ? headers->build_id(dump.cpu, memory) : "",
                               .is_program = all.contains(Address(dump.auxiliary(AT_PHDR))),
                               .doubtful = !runs});
    if (!binary) return;
    binary->headers.load_bias += first.range.start.value();
    for (Mapping& file : run) take_permissions(dump, &binary->headers, file);
    path = binary->path;
  }
  for (const Mapping& file : run) {
    if (path) memory.back(file, *path);
  }
}

}  // namespace

std::vector<Mapping> load_listed_files(const Dump& dump, BinaryFinder& finder, DumpMemory& memory) {
  std::vector<Mapping> files = dump.files;
  for (auto first = files.begin(); first != files.end();) {
    const auto end = std::find_if(first, files.end(),
                                  [&](const Mapping& file) { return file.path != first->path; });
    load_run(dump, {first, end}, finder, memory);
    first = end;
  }
  return files;
}

}  // namespace epitaph
