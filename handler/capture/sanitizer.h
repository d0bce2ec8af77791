#pragma once

#include <string>

#include "handler/symbols/modules.h"

namespace epitaph {

// "AddressSanitizer: 4-byte-read-heap-use-after-free", from its record of the error that it stopped
// at. Empty without one, or if its runtime has no symbol table.
std::string sanitizer_finding(Target& target, Modules& modules);

}  // namespace epitaph
