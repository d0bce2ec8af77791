// The text that the rules read.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace epitaph::redaction {

inline constexpr size_t kNowhere = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_letter(char c) { return is_lower(c) || is_upper(c); }
constexpr bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }
constexpr bool in_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }
constexpr bool is_quote(char c) { return c == '"' || c == '\''; }
constexpr bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }
constexpr bool is_space(char c) { return c == ' ' || c == '\t'; }
constexpr bool ends_line(char c) { return is_blank(c) && !is_space(c); }
constexpr bool is_one_of(char c, std::string_view set) { return std::ranges::count(set, c) > 0; }

// Comparing one character first saves most calls of memcmp, and a third of the scan's time.
constexpr bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && (end.empty() || text.back() == end.back()) &&
         text.ends_with(end);
}

constexpr bool among(std::string_view word, const auto& words) {
  return std::ranges::any_of(words, [&](std::string_view each) {
    return each.size() == word.size() && ends_with(word, each);
  });
}

enum class Syntax {
  kProse,        // a message or a log, where "key" and "token" have innocent meanings too
  kCommandLine,  // arguments joined by spaces or NULs
  kArgument,     // one argument, whose value may hold spaces
};

// A run of letters, digits and "_-.".
struct Word {
  std::string_view text;
  size_t start = 0;
  size_t end = 0;

  // In any case. `lower` has only letters.
  bool ends_in(std::string_view lower) const {
    return text.size() >= lower.size() &&
           std::ranges::equal(text.substr(text.size() - lower.size()), lower, {},
                              [](char c) { return c | ('a' - 'A'); });
  }
  bool is(std::string_view lower) const { return text.size() == lower.size() && ends_in(lower); }
};

// What can end a value.
enum class Stop {
  kLineEnd,
  kArgumentEnd,  // a blank or a closing quote
  kWordEnd,      // a blank, a closing quote or tag, or the ",user=" of the next setting
  kFieldEnd,     // the next name of a list, the list's end, or the line's
  kNextOption,
  kNextItem,  // ", "
  kAmpersand,
  kSemicolon,
  kAtSign,
  kClosingTag,
  kEntity,  // a quote or the start of a tag, in XML that is itself escaped
  kPemFooter,
  kNotPem,
  kCurl,  // the program's name
  kCount,
};

// A position past the end is harmless, and reads as NUL.
//
// Every rule is tried at every word, also inside a value that was found. So that the scan is still
// linear, a rule looks only a fixed distance ahead. It asks for anything further with the last
// three functions, which remember what they have passed over. For one thread.
class Source {
 public:
  Source(std::string_view text, Syntax syntax) : text_(text), syntax_(syntax) {}

  Syntax syntax() const { return syntax_; }
  bool is_prose() const { return syntax_ == Syntax::kProse; }
  size_t size() const { return text_.size(); }

  char at(size_t i) const { return i < size() ? text_[i] : '\0'; }
  bool has(size_t i, std::string_view what) const {
    return at(i) == what[0] && text_.substr(i).starts_with(what);
  }
  std::string_view part(size_t begin, size_t end) const {
    return begin < std::min(end, size()) ? text_.substr(begin, end - begin) : std::string_view();
  }
  size_t skip(size_t i, auto over) const {
    for (const size_t end = std::min(i + kReach, size()); i < end && over(text_[i]);) ++i;
    return i;
  }
  // Back to the first of the characters before `i`.
  size_t skip_back(size_t i, auto over) const {
    for (const size_t end = i - std::min(i, kReach); i > end && over(at(i - 1));) --i;
    return i;
  }
  Word word_at(size_t i) const {
    const size_t end = skip(i, in_name);
    return {part(i, end), i, end};
  }
  // Up to a blank or a double quote.
  std::string_view token_at(size_t i) const {
    return part(i, skip(i, [](char c) { return !is_blank(c) && c != '"'; }));
  }
  // Past a quote at `i`, with the backslashes that it has in JSON inside JSON. Otherwise `i`.
  size_t skip_quote(size_t i) const {
    size_t quote = i;
    while (at(quote) == '\\' && quote - i < kMostEscapes) ++quote;
    return is_quote(at(quote)) ? quote + 1 : i;
  }

  // The first at or after `i`, or the end of the text.
  size_t find(Stop stop, size_t i) const;
  // Where the content of the quote at `i` ends: at the line's end, if it is not closed.
  size_t closing_quote(size_t i) const;
  // The partner of the bracket at `i`, or kNowhere.
  size_t closing_bracket(size_t i) const;

 private:
  static constexpr size_t kReach = 400;
  static constexpr size_t kMostEscapes = 7;

  // There is no match in [from, match).
  struct Searched {
    size_t from = kNowhere;
    size_t match = 0;
  };

  size_t search(Searched& searched, size_t i, auto matches) const;
  bool is_closing_quote(size_t i) const;
  bool is_named(size_t i, size_t shortest, bool spaced) const;
  bool ends_word(size_t i) const;
  bool ends_field(size_t i) const;

  std::string_view text_;
  Syntax syntax_;
  mutable std::array<Searched, static_cast<size_t>(Stop::kCount)> stops_;
  mutable std::array<Searched, 2 * (kMostEscapes + 1)> quotes_;
  mutable std::vector<std::pair<size_t, size_t>> brackets_;
};

}  // namespace epitaph::redaction
