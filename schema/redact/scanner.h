// Finds secrets by the text around them.
#pragma once

#include <string_view>
#include <vector>

#include "schema/redact/names.h"

namespace epitaph::redaction {

struct Finding {
  std::string_view value;  // a part of the text that was scanned
  Secrecy secrecy;
};

// name=value, "name": "value", --name value, passwords in URLs, and tokens of well-known shapes.
// They come in the order of the text. Takes time in proportion to it.
std::vector<Finding> scan(std::string_view text, Syntax syntax);

// Whether the argument `next` is a secret because it follows `flag`.
Secrecy secrecy_after_flag(std::string_view flag, std::string_view next);

}  // namespace epitaph::redaction
