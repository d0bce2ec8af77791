// What the look of a value says about it. Each function reads only the start of a long value.
#pragma once

#include <string_view>

#include "schema/redact/names.h"

namespace epitaph::redaction {

enum class Secrecy {
  kNone,
  kPossible,  // masked where it stands
  kCertain,   // masked wherever else it appears too
};

// Whatever its name, a path, a placeholder, "null" or "true" is no secret.
Secrecy secrecy_of(NameKind name, std::string_view value);

// Long, and in hex or with its cases and digits mixed as in no name.
bool looks_generated(std::string_view value);

// With both a letter and a digit, and long enough for a password.
bool looks_like_password(std::string_view value);

// Like a password or a short piece of base64, and unlike "failed", "ApiKey" or "CRAM-MD5".
bool looks_like_credential(std::string_view value);

// "denied", "Can't" or "HTTP".
bool is_plain_word(std::string_view value);

// A word with which error messages start, and passwords seldom do.
bool starts_message(std::string_view word);

bool is_path(std::string_view value);

}  // namespace epitaph::redaction
