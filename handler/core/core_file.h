#pragma once

#include <string>

#include "handler/core/dump.h"

namespace epitaph {

// Reads the headers and notes of a 64-bit ELF core, from the kernel, gdb or qemu-user. `fd` may be
// a pipe, and may hold zstd data. `name` is for messages. A truncated core says so in its lacks.
Result<Dump> read_core(UniqueFd fd, const std::string& name);

}  // namespace epitaph
