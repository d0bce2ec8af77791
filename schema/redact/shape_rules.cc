// Secrets that their own shape gives away.
#include "schema/redact/extent.h"
#include "schema/redact/rules.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestAuthority = 400;
constexpr size_t kShortestToken = 16;

constexpr std::array kTokenPrefixes = std::to_array<std::string_view>(
    {"eyJ",    "AKIA",        "AIza",    "ya29.", "ghp_",     "ghs_",    "gho_",      "ghu_",
     "ghr_",   "github_pat_", "glpat-",  "xoxb-", "xoxp-",    "xapp-",   "sk_live_",  "rk_live_",
     "whsec_", "sk-proj-",    "sk-ant-", "hvs.",  "sk_test_", "dop_v1_", "dckr_pat_", "pypi-AgE"});
// The rest of such a URL is all that it takes to post there.
constexpr std::array kWebhooks = {"hooks.slack.com/"sv, "discord.com/api/webhooks/"sv,
                                  "api.telegram.org/bot"sv};
// What these have before the host is a container's or an endpoint's name.
constexpr std::array kSchemesWithNames = {"abfs"sv,  "abfss"sv, "wasb"sv,
                                          "wasbs"sv, "spark"sv, "akka.tcp"sv};

// What these have after a colon is an image's tag, or a path on a drive.
constexpr std::array kSchemesWithoutLogins = {"docker"sv, "docker-pullable"sv, "oci"sv, "file"sv};

Finding certain(std::string_view value) {
  return {value, value == "***" ? Secrecy::kNone : Secrecy::kCertain};
}

// Passwords come unescaped, with any character in them. But an '@' in a parameter, at the start of
// a path's part or in the next URL of a list ends none.
bool is_past_host(std::string_view before_at_sign) {
  const size_t parameters = std::min(before_at_sign.find_first_of("?;,"), before_at_sign.size());
  return before_at_sign.ends_with('/') || before_at_sign.find('=', parameters) != kNowhere ||
         before_at_sign.find("://") != kNowhere;
}

// From after `mark` to the '@' before the host.
Finding password_in(std::string_view authority, size_t mark) {
  size_t end = authority.find('@', mark);
  for (size_t later = 0; (later = authority.find('@', end + 1)) != kNowhere &&
                         !is_past_host(authority.substr(end, later - end));) {
    end = later;
  }
  return judged(NameKind::kPassword, authority.substr(mark + 1, end - mark - 1));
}

// scheme://user:password@host and scheme://token@host.
Finding after_scheme(std::string_view scheme, std::string_view rest) {
  const size_t first_at = rest.find('@');
  if (first_at == kNowhere) return {};
  size_t mark = rest.find_first_of(":/?;@");
  if (mark == first_at) {
    // The user may be a mail address.
    const std::string_view authority = rest.substr(0, rest.find_first_of("/?;,", first_at));
    mark = authority.substr(0, authority.rfind('@')).find(':');
  }
  if (mark == kNowhere) {
    const std::string_view user = rest.substr(0, first_at);
    const bool is_token =
        user.size() >= 2 * kShortestToken ? looks_like_password(user) : looks_generated(user);
    return is_token && !among(scheme, kSchemesWithNames) ? certain(user) : Finding();
  }
  const size_t after_port = rest.find_first_not_of("0123456789", mark + 1);
  const bool may_be_port = after_port > mark + 1 && is_one_of(rest[after_port], "/?;,");
  if (rest[mark] != ':' ||
      (may_be_port && is_past_host(rest.substr(mark, rest.find('@', mark) - mark)))) {
    return {};
  }
  return password_in(rest, mark);
}

// Without a scheme: Go's user:password@tcp(host), a proxy's user:password@host:port and Oracle's
// user/password@//host.
Finding before_host(const Source& source, const Word& user) {
  const bool colon = source.at(user.end) == ':';
  const size_t begin = user.end + 1;
  const std::string_view rest = source.token_at(begin);
  size_t end = rest.find(colon ? "@tcp(" : "@//");
  if (end == kNowhere && colon && user.text[0] != '-') {
    const size_t sign = rest.find_first_of("@:/=");
    if (sign == kNowhere || rest[sign] != '@') return {};
    const size_t port = source.skip(begin + sign + 1, in_name);
    if (source.at(port) == ':' && is_digit(source.at(port + 1)) &&
        !source.has(begin + sign, "@sha"))
      end = sign;
  }
  // The user is the word that is nearest to the host.
  const bool is_label = end != kNowhere && colon && is_blank(source.at(user.start - 1)) &&
                        rest.substr(0, end).find("://") != kNowhere;
  if (end == kNowhere || is_label || rest.starts_with("//")) return {};
  return judged(NameKind::kPassword, rest.substr(0, end));
}

// Past the "://" at `i`, whose slashes JSON may escape. Otherwise `i`.
size_t skip_slashes(const Source& source, size_t i) {
  return i + (source.has(i, "://") ? 3 : source.has(i, R"(:\/\/)") ? 5 : 0);
}

bool is_oracle_driver(const Source& source, const Word& word) {
  return (word.text == "thin" || word.text == "oci") && source.at(word.end) == ':';
}

// "8080/path", or what stands for a port in a template or where a program had none.
bool starts_with_port(const Source& source, size_t i) {
  constexpr size_t kLongestPort = 5;
  const size_t end = source.skip(i, is_digit);
  if (end > i) {
    return end - i <= kLongestPort &&
           (is_blank(source.at(end)) || is_one_of(source.at(end), "/?#&|;,.:)]}<>`'\"\\"));
  }
  const Word word = source.word_at(i);
  return word.is("port") || word.text.ends_with("_PORT") ||
         among(word.text, std::array{"null"sv, "None"sv, "undefined"sv, "NaN"sv, "-1"sv}) ||
         is_one_of(source.at(i), "/{<") || source.has(i, "${") || source.has(i, "$PORT") ||
         source.has(i, "%d") || source.has(i, "%s");
}

}  // namespace

Finding known_token(const Source& source, const Word& word) {
  if (word.text == "Bearer" && source.at(word.end) == ' ') {
    const std::string_view token = value_at(source, word.end + 1, Setting::kWord);
    // Not "Bearer authentication", or the challenge "Bearer realm=...".
    const Word first = source.word_at(word.end + 1);
    const bool is_text = is_plain_word(first.text.substr(0, first.text.find_first_of("._"))) &&
                         !looks_like_password(first.text);
    return is_text || token.size() < kShortestToken / 2 ? Finding()
                                                        : judged(NameKind::kSecret, token);
  }
  if (word.text == "Basic" && source.at(word.end) == ' ')
    return judged(NameKind::kVague, value_at(source, word.end + 1, Setting::kWord));
  if (source.at(word.end) == '/') {
    for (const std::string_view url : kWebhooks) {
      if (source.has(word.start, url))
        return certain(value_at(source, word.start + url.size(), Setting::kWord));
    }
  }
  if (word.text.size() < kShortestToken) return {};
  // After an escape, such as "\n" or "%20".
  const char before = source.at(word.start - 1);
  for (const size_t escape : {0, before == '\\' ? 1 : before == '%' ? 2 : 0}) {
    const std::string_view token = word.text.substr(escape);
    if (std::ranges::any_of(kTokenPrefixes, [&](auto prefix) {
          return token[0] == prefix[0] && token.starts_with(prefix);
        }))
      return certain(token);
  }
  return {};
}

Finding private_key(const Source& source, const Word& word) {
  constexpr size_t kLongestKey = 16 << 10;
  if (!ends_with(word.text, "-----BEGIN")) return {};
  const size_t dashes = source.skip(word.end, [](char c) { return c != '-'; });
  if (source.part(word.end, dashes).find("PRIVATE") == kNowhere) return {};
  const size_t begin = source.skip(dashes, [](char c) { return c == '-'; });
  size_t end = source.find(Stop::kPemFooter, begin);
  if (end == source.size() || end - begin > kLongestKey) end = source.find(Stop::kNotPem, begin);
  // A message about a key names its first line too.
  size_t run = 0;
  for (const char c : source.part(begin, std::min(end, begin + kLongestAuthority))) {
    run = is_alphanumeric(c) || c == '+' || c == '/' ? run + 1 : 0;
    if (run == kShortestToken) return certain(source.part(begin, end));
  }
  const bool is_block = source.at(begin) == '\n' && source.has(end, "-----END");
  return is_block ? certain(source.part(begin, end)) : Finding();
}

Finding url_password(const Source& source, const Word& word) {
  const char next = source.at(word.end);
  // Class paths are long, and have a word before each separator.
  if ((next != ':' && next != '/') ||
      source.find(Stop::kAtSign, word.end) - word.end > kLongestAuthority) {
    return {};
  }
  if (const size_t user = skip_slashes(source, word.end); user > word.end)
    return after_scheme(word.text, source.token_at(user));
  if (!is_oracle_driver(source, word)) return before_host(source, word);
  // jdbc:oracle:thin:user/password@host, where the password may be in quotes.
  const std::string_view rest =
      source.part(word.end + 1, source.skip(word.end + 1, std::not_fn(is_blank)));
  const size_t mark = rest.find_first_of("/@");
  if (mark == kNowhere || rest[mark] != '/' || rest.find('@') == kNowhere) return {};
  return password_in(rest, mark);
}

// Any text may have been cut, by the application too, so no flag is asked.
Finding cut_url_password(const Source& source, const Word& word) {
  size_t start = skip_slashes(source, word.end);
  const bool is_url = start > word.end;
  if (!source.is_prose() || !(is_url || is_oracle_driver(source, word))) return {};
  if (!is_url) ++start;
  const size_t mark = source.skip(start, [](char c) { return in_name(c) || is_one_of(c, "%+@$"); });
  if (source.at(mark) != (is_url ? ':' : '/') || among(word.text, kSchemesWithoutLogins) ||
      source.find(Stop::kArgumentEnd, mark) < source.size() ||
      source.find(Stop::kAtSign, mark) < source.size() || starts_with_port(source, mark + 1)) {
    return {};
  }
  const std::string_view password = source.part(mark + 1, source.size());
  const bool is_telling = looks_like_password(password);
  // Rather a host, as in ssh://git@git.example:shop/cart2.
  if (source.part(start, mark).find_first_of(".@") != kNowhere &&
      (!is_telling || source.token_at(mark).find('/') != kNowhere)) {
    return {};
  }
  // The first letters of a password make no secret of the word that they spell.
  return {password, std::min(secrecy_of(NameKind::kPassword, password),
                             is_telling ? Secrecy::kCertain : Secrecy::kPossible)};
}

}  // namespace epitaph::redaction
