#pragma once

#include <string_view>

namespace epitaph {

namespace v1 {
class Report;
}

// Sets the report's kind and message from what HotSpot printed as it began to die: the head of its
// error report, or one line. `printed` is valid UTF-8.
void add_vm_message(std::string_view printed, v1::Report& report);

}  // namespace epitaph
