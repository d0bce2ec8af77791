#pragma once

#include <string>

namespace epitaph {

// The name of the operating system in a root directory, or nothing. A client may have chosen the
// directory, so only a file that everyone may read is read. It can block.
std::string read_os_name(int root);

}  // namespace epitaph
