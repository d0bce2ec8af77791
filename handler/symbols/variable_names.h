#pragma once

#include <cstdint>
#include <string>

namespace epitaph {

class ElfFile;

// "accounts" or "accounts+0x28" for an address in the file, or empty when it is in no variable that
// the file names. Searches the whole symbol table.
std::string variable_name(const ElfFile& file, uint64_t address);

}  // namespace epitaph
