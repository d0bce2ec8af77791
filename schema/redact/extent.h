// How far a value goes.
#pragma once

#include <string_view>

#include "schema/redact/source.h"

namespace epitaph::redaction {

// What stands before a name tells how a value without quotes ends.
enum class Setting {
  kArgument,   // --password a,b=c
  kWord,       // password=a,user=b
  kParameter,  // ?password=a&
  kProperty,   // ;Password=a b;
  kField,      // {password=a b, user=c}
  kLine,       // password = a b
};

// The value at `begin`, without its quotes or the brackets around it. It may be empty.
std::string_view value_at(const Source& source, size_t begin, Setting setting);

// Past what gives the type of the string at `i`, and at its quote. Otherwise `i`.
size_t skip_string_type(const Source& source, size_t i);

// The argument at `begin`. It may hold spaces if NULs part the arguments.
std::string_view argument_at(const Source& source, size_t begin);

// Without the punctuation of the sentence or list that it ends.
std::string_view without_punctuation(std::string_view value);

// Past the gap between two arguments at `i`, in a command line or in a printed list of them, and
// at the second one's quote. Otherwise `i`.
size_t next_argument(const Source& source, size_t i);

}  // namespace epitaph::redaction
