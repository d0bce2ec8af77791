#pragma once

#include <fcntl.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace epitaph {

// Reads from the descriptor's position to its end. More than `limit` bytes is an error (EFBIG).
Result<std::string> read_all(int fd, size_t limit);

// Reads a whole file, also one in /proc. A relative path starts at `directory`.
Result<std::string> read_file(const std::string& path, size_t limit, int directory = AT_FDCWD);

Result<> write_all(int fd, std::string_view bytes);

}  // namespace epitaph
