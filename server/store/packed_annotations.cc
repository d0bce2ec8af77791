#include "server/store/packed_annotations.h"

#include <absl/strings/str_replace.h>

namespace epitaph::packed {
namespace {

std::string escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\x1d", "\x1d-"}, {"\x1e", "\x1dk"}, {"\x1f", "\x1dv"}});
}

std::string unescaped(std::string_view text) {
  return absl::StrReplaceAll({text.data(), text.size()},
                             {{"\x1d-", "\x1d"}, {"\x1dk", "\x1e"}, {"\x1dv", "\x1f"}});
}

}  // namespace

std::string pack(const std::set<std::pair<std::string, std::string>>& annotations) {
  std::string packed;
  const std::string* last_key = nullptr;
  for (const auto& [key, value] : annotations) {
    packed += last_key && *last_key == key ? std::string(kValueMark) : heading_of(key);
    packed += escaped(value);
    last_key = &key;
  }
  return packed;
}

std::string heading_of(const std::string& key) {
  return std::string(kKeyMark).append(escaped(key)).append(kValueMark);
}

void for_each_value(std::string_view packed, std::string_view heading,
                    absl::FunctionRef<void(std::string_view)> visit) {
  const size_t start = packed.find(heading);
  if (start == packed.npos) return;
  packed.remove_prefix(start + heading.size());
  for (packed = packed.substr(0, packed.find(kKeyMark[0])); !packed.empty();) {
    const std::string_view value = packed.substr(0, packed.find(kValueMark[0]));
    packed.remove_prefix(std::min(value.size() + 1, packed.size()));
    value.find('\x1d') == value.npos ? visit(value) : visit(unescaped(value));
  }
}

}  // namespace epitaph::packed
