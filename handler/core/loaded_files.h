// The two ways to learn which files a dumped process had loaded. Both give `memory` the files that
// they find, and return the files' mappings with their permissions.
#pragma once

#include <vector>

#include "handler/core/binary_finder.h"
#include "handler/core/dump.h"
#include "handler/core/dump_memory.h"

namespace epitaph {

// From the dump's own list.
std::vector<Mapping> load_listed_files(const Dump& dump, BinaryFinder& finder, DumpMemory& memory);

// From the dynamic loader's list, in the process's memory. Adds to the dump's paths.
std::vector<Mapping> load_linked_files(Dump& dump, BinaryFinder& finder, DumpMemory& memory);

}  // namespace epitaph
