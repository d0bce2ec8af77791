#include "schema/redact/scanner.h"

#include <algorithm>
#include <array>

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestName = 200;
constexpr size_t kLongestAuthority = 400;
constexpr size_t kShortestToken = 16;
constexpr size_t kNowhere = std::string_view::npos;

constexpr std::array kTokenPrefixes = {"eyJ"sv,   "AKIA"sv,  "AIza"sv,        "ghp_"sv,
                                       "ghs_"sv,  "gho_"sv,  "github_pat_"sv, "glpat-"sv,
                                       "xoxb-"sv, "xoxp-"sv, "sk_live_"sv,    "hvs."sv};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '-' ||
         c == '.';
}
constexpr bool is_quote(char c) { return c == '"' || c == '\''; }
constexpr bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }

// Every rule starts at a word, so the scan goes from word to word.
class Scanner {
 public:
  Scanner(std::string_view text, Syntax syntax) : text_(text), syntax_(syntax) {}

  std::vector<Finding> run() && {
    while ((start_ = skip(next_, [](char c) { return !in_name(c); })) < text_.size()) {
      next_ = skip(start_, in_name);
      word_ = text_.substr(start_, next_ - start_);
      if (!shaped_token() && !url_password() && !assignment()) flag_value();
    }
    return std::move(findings_);
  }

 private:
  char at(size_t i) const { return i < text_.size() ? text_[i] : '\0'; }
  bool has(size_t i, std::string_view what) const { return text_.substr(i).starts_with(what); }
  size_t skip(size_t i, auto over) const {
    while (i < text_.size() && over(text_[i])) ++i;
    return i;
  }
  size_t skip_spaces(size_t i) const {
    return skip(i, [](char c) { return c == ' '; });
  }
  size_t end_of_word(size_t i) const {
    return skip(i, [](char c) { return !is_blank(c); });
  }

  bool found(size_t begin, size_t end, Secrecy secrecy = Secrecy::kCertain) {
    if (begin >= end) return false;
    findings_.push_back({text_.substr(begin, end - begin), secrecy});
    next_ = end;
    return true;
  }

  bool shaped_token() {
    if (word_ == "Bearer" && at(next_) == ' ') {
      const size_t end = skip(next_ + 1, [](char c) { return !is_blank(c) && !is_quote(c); });
      return end - next_ > kShortestToken / 2 && found(next_ + 1, end);
    }
    if (word_ == "-----BEGIN") {
      const size_t label = text_.substr(next_, kLongestName / 4).find("PRIVATE KEY-----");
      if (label == kNowhere) return false;
      const size_t begin = next_ + label + "PRIVATE KEY-----"sv.size();
      return found(begin, std::min(text_.find("-----END", begin), text_.size()));
    }
    return word_.size() >= kShortestToken &&
           std::ranges::any_of(kTokenPrefixes,
                               [&](auto prefix) { return word_.starts_with(prefix); }) &&
           found(start_, next_);
  }

  // What follows, up to a blank, as far as a URL's authority could reach.
  std::string_view authority_at(size_t begin) const {
    const std::string_view rest = text_.substr(begin, kLongestAuthority);
    return rest.substr(0, std::ranges::find_if(rest, [](char c) {
                            return is_blank(c) || c == '"';
                          }) - rest.begin());
  }

  // scheme://user:password@host, scheme://token@host, jdbc:oracle:thin:user/password@host and Go's
  // user:password@tcp(host).
  bool url_password() {
    if (at(next_) != ':') return false;
    const bool oracle = (word_ == "thin" || word_ == "oci") && at(next_ + 1) != '@';
    const bool url = has(next_, "://");
    const size_t begin = next_ + (url ? 3 : 1);
    const std::string_view rest = authority_at(begin);
    const size_t first_at = rest.find('@');
    if (first_at == kNowhere) return false;
    if (!url && !oracle) {
      const size_t end = rest.find("@tcp(");
      return end != kNowhere && found(begin, begin + end);
    }
    const size_t mark = rest.find_first_of(oracle ? "/@" : ":/?;@");
    if (mark == first_at) return mark >= kShortestToken && found(begin, begin + mark);
    if (!oracle) {
      // Passwords come unescaped, with '/' and '@' in them, but host:port/path@x has none.
      const size_t after_port = skip(begin + mark + 1, is_digit);
      const bool is_port =
          after_port > begin + mark + 1 && "/?;,"sv.find(at(after_port)) != kNowhere;
      if (rest[mark] != ':' || is_port) return false;
    }
    const size_t last_at = rest.substr(0, rest.find_first_of("?;,", first_at)).rfind('@');
    return found(begin + mark + 1, begin + last_at);
  }

  bool assignment() {
    const size_t after_name = next_ + (is_quote(at(next_)) ? 1 : 0);
    const size_t sign = after_name + (at(after_name) == ' ' ? 1 : 0);
    if ((at(sign) != '=' && at(sign) != ':') || has(sign, "::") || has(sign, "== ")) return false;
    if (word_.size() > kLongestName) return false;

    const char before = start_ > 0 ? text_[start_ - 1] : ' ';
    const bool is_parameter = before == '?' || before == '&' || before == ';';
    const bool is_setting =
        at(sign) == '=' && (syntax_ != Syntax::kProse || is_parameter || word_[0] == '-');
    Secrecy secrecy = secrecy_of(word_, is_setting ? Syntax::kCommandLine : Syntax::kProse);
    if (secrecy == Secrecy::kNone) return false;

    const bool spaced = at(sign) == ':' || sign > after_name;
    size_t begin = spaced ? skip_spaces(sign + 1) : sign + 1;
    if (syntax_ == Syntax::kArgument && start_ == 0 && !spaced)
      return found(begin, text_.size(), secrecy);
    const size_t scheme = begin + (is_quote(at(begin)) ? 1 : 0);
    for (const auto name : {"Bearer "sv, "Basic "sv}) {
      if (has(scheme, name)) begin = scheme + name.size();
    }
    // "Unexpected token: foo" makes no secret of every foo.
    if (spaced && end_of_word(begin) - begin < kShortestToken / 2) secrecy = Secrecy::kPossible;
    return value(begin, is_quote(at(next_)) ? ' ' : before, secrecy);
  }

  bool flag_value() {
    if (word_[0] != '-' || at(next_) != ' ' || word_.size() > kLongestName) return false;
    const size_t begin = skip_spaces(next_);
    const Secrecy secrecy = secrecy_after_flag(word_, text_.substr(begin));
    return secrecy != Secrecy::kNone && value(begin, ' ', secrecy);
  }

  // What stands before a name tells how its value ends: &a=1&, ;a=1; or "a=1 2".
  bool value(size_t begin, char before, Secrecy secrecy) {
    char closer = before == '?' ? '&' : before;
    if (is_quote(at(begin)) || at(begin) == '{') {
      closer = at(begin) == '{' ? '}' : at(begin);
      ++begin;
    }
    const bool enclosed = is_quote(closer) || closer == '}';
    if (!enclosed && closer != '&' && closer != ';') closer = ' ';
    size_t end = begin;
    while (end < text_.size() && text_[end] != closer &&
           (!is_blank(text_[end]) || (enclosed && text_[end] == ' '))) {
      end += enclosed && text_[end] == '\\' && at(end + 1) == closer ? 2 : 1;
    }
    return found(begin, end, secrecy);
  }

  std::string_view text_;
  Syntax syntax_;
  std::string_view word_;
  size_t start_ = 0;  // of word_
  size_t next_ = 0;   // where the scan goes on
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> scan(std::string_view text, Syntax syntax) {
  return Scanner(text, syntax).run();
}

Secrecy secrecy_after_flag(std::string_view flag, std::string_view next) {
  const auto is_option = [](std::string_view word) {
    return word.starts_with("--") || word.starts_with("-D") || word.starts_with("-X");
  };
  if (!flag.starts_with('-') || flag.starts_with("--no-") || is_option(next) ||
      !std::ranges::all_of(flag, in_name)) {
    return Secrecy::kNone;
  }
  return secrecy_of(flag, Syntax::kArgument);
}

}  // namespace epitaph::redaction
