// What a name says about its value.
#pragma once

#include <string_view>

namespace epitaph::redaction {

// In order of certainty.
enum class NameKind {
  kPlain,     // "user", "token-file", "partition-key"
  kVague,     // "key" in a message: secret only if the value looks generated
  kLikely,    // "--key", "db.password.prod"
  kSecret,    // "token", "apiKey"
  kPassword,  // a person may have chosen the value, so it can be any word
};

// More names count for a setting, such as an option or a URL's parameter, than in a message.
NameKind kind_of(std::string_view name, bool is_setting);

// Whether it is written as only settings are: "fs.s3a.key", "STRIPE_KEY" or "--key".
bool is_written_as_setting(std::string_view name);

bool is_allowed_variable(std::string_view name);

}  // namespace epitaph::redaction
