#include "schema/redact/percent.h"

#include <charconv>

#include "schema/redact/extent.h"

namespace epitaph::redaction {
namespace {

constexpr size_t kEscapeLength = 3;

std::optional<char> escape_at(std::string_view text, size_t i) {
  if (text[i] != '%' || text.size() - i < kEscapeLength) return std::nullopt;
  const std::string_view digits = text.substr(i + 1, kEscapeLength - 1);
  unsigned char code = 0;
  if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end())
    return std::nullopt;
  return static_cast<char>(code);
}

bool bounds_part(char c) { return is_blank(c) || c == '&' || c == '"'; }

}  // namespace

std::optional<UnescapedPart> UnescapedPart::next(std::string_view text, size_t& from) {
  size_t begin = text.find('%', from);
  while (begin != kNowhere && !escape_at(text, begin)) begin = text.find('%', begin + 1);
  if (begin == kNowhere) return std::nullopt;
  size_t end = begin;
  while (begin > from && !bounds_part(text[begin - 1])) --begin;
  while (end < text.size() && !bounds_part(text[end])) ++end;
  from = end;
  UnescapedPart part(text.substr(begin, end - begin));
  // Or its end would be taken for a cut.
  if (end < text.size()) {
    part.text_ += ' ';
    part.starts_.push_back(end - begin);
  }
  return part;
}

UnescapedPart::UnescapedPart(std::string_view escaped) : escaped_(escaped) {
  // Or its start would be taken for that of a line, where a value runs further.
  text_ += '|';
  starts_.push_back(0);
  for (size_t i = 0; i < escaped.size();) {
    const std::optional<char> decoded = escape_at(escaped, i);
    starts_.push_back(i);
    text_ += decoded.value_or(escaped[i]);
    i += decoded ? kEscapeLength : 1;
  }
  starts_.push_back(escaped.size());
}

std::string_view UnescapedPart::original(std::string_view piece) const {
  const size_t first = piece.data() - text_.data();
  const std::string_view rest = escaped_.substr(starts_[first]);
  const size_t length = starts_[first + piece.size()] - starts_[first];
  // In "user%5Bpassword%5D=a%20b" the sign is the URL's own, so no escape can end the value.
  const bool is_parameter = first >= 2 && escaped_.substr(0, starts_[first]).ends_with('=') &&
                            escape_at(escaped_, starts_[first - 2]);
  if (!is_parameter) return rest.substr(0, length);
  std::string_view value = without_punctuation(rest);
  if (value.ends_with('\'')) value.remove_suffix(1);
  return rest.substr(0, std::max(length, value.size()));
}

}  // namespace epitaph::redaction
