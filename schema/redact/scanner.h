// Finds secrets by the text around them.
#pragma once

#include <string_view>
#include <vector>

#include "schema/redact/source.h"
#include "schema/redact/values.h"

namespace epitaph::redaction {

struct Finding {
  std::string_view value;  // a part of the text that was scanned
  Secrecy secrecy = Secrecy::kNone;
};

// What all the rules of rules.h find, by where it starts. Findings can overlap. Takes time in
// proportion to the text.
std::vector<Finding> scan(std::string_view text, Syntax syntax);

// Whether the argument `next` is a secret because it follows `flag`.
Secrecy secrecy_after_flag(std::string_view flag, std::string_view next);

}  // namespace epitaph::redaction
