#include "schema/redact/scanner.h"

#include <algorithm>
#include <array>

#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestName = 200;
constexpr size_t kLongestAuthority = 400;
constexpr size_t kShortestToken = 16;
constexpr size_t kNowhere = std::string_view::npos;

constexpr std::array kTokenPrefixes = std::to_array<std::string_view>(
    {"eyJ",    "AKIA",        "AIza",    "ya29.", "ghp_",     "ghs_",    "gho_",      "ghu_",
     "ghr_",   "github_pat_", "glpat-",  "xoxb-", "xoxp-",    "xapp-",   "sk_live_",  "rk_live_",
     "whsec_", "sk-proj-",    "sk-ant-", "hvs.",  "sk_test_", "dop_v1_", "dckr_pat_", "pypi-AgE"});
// The rest of such a URL is all that it takes to post there.
constexpr std::array kWebhooks = {"hooks.slack.com/"sv, "discord.com/api/webhooks/"sv,
                                  "api.telegram.org/bot"sv};
constexpr std::array kSchemes = {"bearer"sv, "basic"sv, "token"sv, "apikey"sv, "negotiate"sv};

// These take user/password@alias, which anywhere else is a package and its version.
constexpr std::array kOraclePrograms = {"sqlplus"sv, "sqlldr"sv, "expdp"sv, "impdp"sv, "rman"sv};

struct PasswordFlag {
  std::string_view program;
  std::string_view flag;
  bool attached;  // -pSECRET
};

// Flags that mean a password only to one program.
constexpr std::array kPasswordFlags = std::to_array<PasswordFlag>({
    {"mysql", "-p", true},
    {"mysqladmin", "-p", true},
    {"mysqldump", "-p", true},
    {"mariadb", "-p", true},
    {"mongosh", "-p", false},
    {"sshpass", "-p", false},
    {"redis-cli", "-a", false},
});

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
      if (shaped_token() || url_password() || element() || assignment()) continue;
      if (!flag_value() && syntax_ != Syntax::kProse && !login()) programs_flag();
    }
    return std::move(findings_);
  }

 private:
  char at(size_t i) const { return i < text_.size() ? text_[i] : '\0'; }
  char before() const { return start_ > 0 ? text_[start_ - 1] : ' '; }
  bool has(size_t i, std::string_view what) const {
    return i <= text_.size() && text_.substr(i).starts_with(what);
  }
  size_t skip(size_t i, auto over) const {
    while (i < text_.size() && over(text_[i])) ++i;
    return i;
  }
  size_t skip_spaces(size_t i) const {
    return skip(i, [](char c) { return c == ' ' || c == '\t'; });
  }
  size_t end_of_token(size_t i) const {
    return skip(i, [](char c) { return !is_blank(c) && !is_quote(c); });
  }
  // Past a quote at `i`, which JSON inside a string has escaped.
  size_t skip_quote(size_t i) const {
    const size_t quote = i + (at(i) == '\\' ? 1 : 0);
    return is_quote(at(quote)) ? quote + 1 : i;
  }

  bool found(size_t begin, size_t end, Secrecy secrecy = Secrecy::kCertain) {
    if (begin >= end) return false;
    findings_.push_back({text_.substr(begin, end - begin), secrecy});
    next_ = end;
    return true;
  }

  bool shaped_token() {
    if (word_ == "Bearer" && at(next_) == ' ') {
      const size_t end = end_of_token(next_ + 1);
      return end - next_ > kShortestToken / 2 && found(next_ + 1, end);
    }
    if (word_ == "-----BEGIN") {
      const size_t label = text_.substr(next_, kLongestName / 4).find("PRIVATE KEY-----");
      if (label == kNowhere) return false;
      const size_t begin = next_ + label + "PRIVATE KEY-----"sv.size();
      return found(begin, std::min(text_.find("-----END", begin), text_.size()));
    }
    for (const std::string_view url : kWebhooks) {
      if (has(start_, url)) return found(start_ + url.size(), end_of_token(next_));
    }
    return word_.size() >= kShortestToken &&
           std::ranges::any_of(kTokenPrefixes,
                               [&](auto prefix) { return word_.starts_with(prefix); }) &&
           found(start_, next_);
  }

  // What follows, up to a blank, as far as a URL's authority could reach.
  std::string_view authority_at(size_t begin, bool with_quotes = false) const {
    const std::string_view rest = text_.substr(begin, kLongestAuthority);
    return {rest.begin(), std::ranges::find_if(rest, [&](char c) {
              return is_blank(c) || (c == '"' && !with_quotes);
            })};
  }

  // scheme://user:password@host, scheme://token@host and jdbc:oracle:thin:user/password@host.
  bool url_password() {
    // Class paths are long, and have a word before each separator.
    if (at_sign_ <= next_) at_sign_ = text_.find('@', next_);
    if (at_sign_ - next_ > kLongestAuthority) return false;
    const bool oracle =
        (word_ == "thin" || word_ == "oci") && at(next_) == ':' && at(next_ + 1) != '@';
    if (!oracle && !has(next_, "://")) return password_before_host();
    const size_t begin = next_ + (oracle ? 1 : 3);
    const std::string_view rest = authority_at(begin, oracle);
    const size_t first_at = rest.find('@');
    if (first_at == kNowhere) return false;
    size_t mark = rest.find_first_of(oracle ? "/@" : ":/?;@");
    if (mark == first_at) {
      // The user may be a mail address.
      const std::string_view authority = rest.substr(0, rest.find_first_of("/?;,", first_at));
      mark = authority.substr(0, authority.rfind('@')).find(':');
      if (mark == kNowhere) return first_at >= kShortestToken && found(begin, begin + first_at);
    }
    // Passwords come unescaped, with any character in them. But an '@' in a parameter, at the start
    // of a path's part or in the next URL of a list ends none.
    const auto is_outside = [&](size_t from, size_t sign) {
      const std::string_view part = rest.substr(from, sign - from);
      const size_t parameters = std::min(part.find_first_of("?;,"), part.size());
      return part.ends_with('/') || part.find('=', parameters) != kNowhere ||
             part.find("://") != kNowhere;
    };
    size_t end = rest.find('@', mark);
    if (!oracle) {
      const size_t after_port = skip(begin + mark + 1, is_digit);
      const bool may_be_port =
          after_port > begin + mark + 1 && "/?;,"sv.find(at(after_port)) != kNowhere;
      if (rest[mark] != ':' || (may_be_port && is_outside(mark, end))) return false;
    }
    for (size_t later = 0;
         (later = rest.find('@', end + 1)) != kNowhere && !is_outside(end, later);)
      end = later;
    return found(begin + mark + 1, begin + end);
  }

  // Without a scheme: Go's user:password@tcp(host), a proxy's user:password@host:port and Oracle's
  // user/password@//host.
  bool password_before_host() {
    if (at(next_) != ':' && (at(next_) != '/' || syntax_ == Syntax::kProse)) return false;
    const size_t begin = next_ + 1;
    const std::string_view rest = authority_at(begin);
    size_t end = rest.find(at(next_) == ':' ? "@tcp(" : after_oracle_ ? "@" : "@//");
    if (end == kNowhere && at(next_) == ':' && syntax_ != Syntax::kProse && word_[0] != '-') {
      const size_t sign = rest.find_first_of("@:/=");
      if (sign == kNowhere || rest[sign] != '@') return false;
      const size_t port = skip(begin + sign + 1, in_name);
      if (at(port) == ':' && is_digit(at(port + 1)) && !has(begin + sign, "@sha")) end = sign;
    }
    return end != kNowhere && found(begin, begin + end);
  }

  // <password>value</password>
  bool element() {
    if (before() != '<' || at(next_) != '>' || word_.size() > kLongestName) return false;
    const Secrecy secrecy = secrecy_of(word_, Syntax::kProse);
    if (secrecy == Secrecy::kNone) return false;
    const size_t length = text_.substr(next_, kLongestAuthority).find("</");
    return length != kNowhere && found(next_ + 1, next_ + length, secrecy);
  }

  bool assignment() {
    size_t after_name = next_;
    if (at(next_) == '[' && in_name(at(next_ + 1))) after_name = skip(next_ + 1, in_name) + 1;
    const bool quoted = skip_quote(after_name) > after_name;
    after_name = skip_quote(after_name);
    const size_t sign = after_name + (at(after_name) == ' ' ? 1 : 0);
    if ((at(sign) != '=' && at(sign) != ':') || has(sign, "::") || has(sign, "== ")) return false;
    const bool in_path_list = before() == '/' && has(sign, ":/");
    if (word_.size() > kLongestName || in_path_list) return false;

    const size_t after_sign = sign + (has(sign, "=> ") ? 2 : 1);
    const bool spaced = at(sign) == ':' || sign > after_name;
    size_t begin = spaced ? skip_spaces(after_sign) : after_sign;
    const bool is_parameter = before() == '?' || before() == '&' || before() == ';';
    const bool in_options = syntax_ != Syntax::kProse;
    // An option's "auth:8080" is a host and a port, but openssl's "pass:word" is what it says.
    const bool is_setting =
        at(sign) == '=' ? in_options || is_parameter || word_[0] == '-'
                        : word_.starts_with("X-") || word_.starts_with("x-") ||
                              (in_options && (quoted || begin > after_sign || word_ == "pass"));
    Secrecy secrecy = secrecy_of(word_, is_setting ? Syntax::kCommandLine : Syntax::kProse);
    // OAuth's, or the key of an Azure function. A short one is a country's or an error's.
    if (is_parameter && word_ == "code" && skip(begin, in_name) - begin >= kShortestToken) {
      secrecy = Secrecy::kCertain;
    }
    if (secrecy == Secrecy::kNone) return false;

    const char opener = quoted ? ' ' : before();
    const std::string name = lower_case(word_);
    if (name.ends_with("authorization") || name.ends_with("cookie")) {
      if (spaced || !is_parameter) return header_value(begin, opener);
    }
    if (syntax_ == Syntax::kArgument && start_ == 0 && !spaced)
      return found(begin, text_.size(), secrecy);
    if (const size_t inside = skip_quote(begin); after_scheme(inside) > inside)
      begin = after_scheme(inside);
    // "Unexpected token: foo" makes no secret of every foo.
    if (spaced && is_short_word(begin)) secrecy = Secrecy::kPossible;
    return value(begin, opener, secrecy);
  }

  bool is_short_word(size_t begin) const {
    return authority_at(begin, true).size() < kShortestToken / 2;
  }

  size_t after_scheme(size_t begin) const {
    const std::string_view word = authority_at(begin);
    const bool is_scheme =
        at(begin + word.size()) == ' ' && std::ranges::count(kSchemes, lower_case(word)) > 0;
    return is_scheme ? begin + word.size() + 1 : begin;
  }

  // "Token abc" and "a=1; sid=abc" hold spaces. They end with their quotes, line or option.
  bool header_value(size_t begin, char opener) {
    const size_t inside = skip_quote(begin);
    const char closer = inside > begin ? at(inside - 1) : is_quote(opener) ? opener : '\n';
    size_t end = begin = after_scheme(inside);
    while (end < text_.size() && at(end) != closer && (at(end) == ' ' || !is_blank(at(end))) &&
           !has(end, " -")) {
      ++end;
    }
    return found(begin, end, is_short_word(begin) ? Secrecy::kPossible : Secrecy::kCertain);
  }

  // -u user:password, and the same after a flag that ends in "user". Not a container's uid:gid.
  bool login() {
    const bool names_user = word_ == "-u" || (word_.starts_with("--") && word_.ends_with("user"));
    if (!names_user || (at(next_) != ' ' && at(next_) != '=')) return false;
    const size_t user = skip_quote(next_ + 1);
    const size_t colon = user + authority_at(user).find(':');
    if (colon < user || has(colon, "://") || is_digit(at(user))) return false;
    if (authority_at(colon + 1) == text_.substr(user, colon - user)) return false;
    return value(colon + 1, at(user - 1), Secrecy::kCertain);
  }

  void programs_flag() {
    after_oracle_ |= at(next_) == ' ' && std::ranges::count(kOraclePrograms, word_) > 0;
    if (const auto* named = std::ranges::find(kPasswordFlags, word_, &PasswordFlag::program);
        named != kPasswordFlags.end() && at(next_) == ' ') {
      program_ = named;
    } else if (program_ && before() == ' ' && word_.starts_with(program_->flag)) {
      const size_t begin = start_ + program_->flag.size();
      value(program_->attached ? begin : skip_spaces(begin), ' ', Secrecy::kCertain);
      program_ = nullptr;
    }
  }

  bool flag_value() {
    if (word_[0] != '-' || skip_spaces(next_) == next_ || word_.size() > kLongestName) return false;
    const size_t begin = skip_spaces(next_);
    const Secrecy secrecy = secrecy_after_flag(word_, text_.substr(begin));
    return secrecy != Secrecy::kNone && value(begin, ' ', secrecy);
  }

  // What stands before a name tells how its value ends: &a=1&, ;a=1; or "a=1 2".
  bool value(size_t begin, char opener, Secrecy secrecy) {
    if (has(begin, R"(\")")) {
      size_t end = begin + 2;
      while (end < text_.size() && at(end) != '\n' && !has(end, R"(\")")) ++end;
      return found(begin + 2, end, secrecy);
    }
    char closer = opener == '?' ? '&' : opener;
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
  size_t start_ = 0;                       // of word_
  size_t next_ = 0;                        // where the scan goes on
  size_t at_sign_ = 0;                     // the next '@'
  const PasswordFlag* program_ = nullptr;  // of the last program named
  bool after_oracle_ = false;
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
