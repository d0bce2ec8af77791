#pragma once

#include <re2/re2.h>

#include <string>
#include <string_view>

namespace epitaph::hs_err {

// A regular expression over bytes, since a log need not be valid UTF-8.
class Pattern {
 public:
  explicit Pattern(const char* expression) : compiled_(expression, RE2::Latin1) {}

  // Looks for a match anywhere in the text, and stores its groups.
  template <typename... Groups>
  bool find(std::string_view text, const Groups&... groups) const {
    return RE2::PartialMatch({text.data(), text.size()}, compiled_, groups...);
  }

  void replace_all(std::string& text, const char* by) const {
    RE2::GlobalReplace(&text, compiled_, by);
  }

 private:
  RE2 compiled_;
};

}  // namespace epitaph::hs_err
