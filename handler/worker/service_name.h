#pragma once

#include <string>

#include "handler/target/target.h"

namespace epitaph {

// The label of a process that has none: for `java`, its jar, main class or module; for any other,
// its program. `vm_command` is what a running VM says it runs, or empty.
std::string default_service(const ProcessFacts& facts, std::string_view vm_command);

}  // namespace epitaph
