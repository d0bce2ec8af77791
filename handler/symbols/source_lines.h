#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "handler/symbols/debug_files.h"
#include "schema/base/deadline.h"
#include "schema/symbolize/symbolize.h"

namespace epitaph {

// Where a file lies, and how to find the files that it names. Without a finder, none is read.
struct FileOrigin {
  const DebugFileFinder* finder = nullptr;
  std::string path;
  std::string build_id;
};

struct SourceLines {
  // For each address: the calls that were inlined there, innermost first, and then the function
  // itself, whose name is left empty. Nothing for an address that the DWARF does not cover.
  std::vector<std::vector<SourceFrame>> frames;
  std::string problem;  // why some are missing, if so
};

// `addresses` are the file's own, and sorted. Reads only the units that hold an address, and each
// of them once. Fails when the DWARF cannot be read at all.
Result<SourceLines> find_source_lines(const ElfFile& file, const FileOrigin& origin,
                                      std::span<const uint64_t> addresses, Deadline deadline);

}  // namespace epitaph
