#pragma once

#include <string>
#include <string_view>

namespace epitaph::redaction {

// An hs_err log without the process's memory (stack words, vector registers, objects' fields, text
// held in registers) and without the variables that are not allowed. Lines end in LF.
std::string without_memory(std::string_view log);

}  // namespace epitaph::redaction
