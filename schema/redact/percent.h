// Undoes a URL's escapes, and remembers where each character came from.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace epitaph::redaction {

// A word or a URL's parameter, with "%3A" and its like decoded.
class UnescapedPart {
 public:
  // The first part with an escape at or after `from`, which is moved past it.
  static std::optional<UnescapedPart> next(std::string_view text, size_t& from);

  std::string_view text() const { return text_; }

  // What a piece of text() was before decoding.
  std::string_view original(std::string_view piece) const;

 private:
  explicit UnescapedPart(std::string_view escaped);

  std::string_view escaped_;
  std::string text_;
  std::vector<size_t> starts_;  // in escaped_, of each character of text_ and of its end
};

}  // namespace epitaph::redaction
