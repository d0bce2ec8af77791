// What a name says about its value.
#pragma once

#include <string_view>

namespace epitaph::redaction {

// How the text around a name is written.
enum class Syntax {
  kProse,        // a message or a log, where "key" and "token" have innocent meanings too
  kCommandLine,  // arguments joined by spaces
  kArgument,     // one argument, whose value may hold spaces
};

enum class Secrecy {
  kNone,
  kPossible,  // "db.password.prod": masked where it stands
  kCertain,   // "db.password": masked wherever else the value appears too
};

Secrecy secrecy_of(std::string_view name, Syntax syntax);

bool is_allowed_variable(std::string_view name);

}  // namespace epitaph::redaction
