#include "schema/redact/values.h"

#include <bit>
#include <charconv>

#include "schema/redact/source.h"
#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

constexpr size_t kLongestRead = 200;

constexpr std::array kNothing = std::to_array<std::string_view>({"true",
                                                                 "false",
                                                                 "yes",
                                                                 "no",
                                                                 "on",
                                                                 "off",
                                                                 "null",
                                                                 "nil",
                                                                 "none",
                                                                 "undefined",
                                                                 "unset",
                                                                 "empty",
                                                                 "optional.empty",
                                                                 "enabled",
                                                                 "disabled",
                                                                 "required",
                                                                 "optional",
                                                                 "hidden",
                                                                 "masked",
                                                                 "redacted",
                                                                 "protected",
                                                                 "filtered",
                                                                 "not set",
                                                                 "n/a",
                                                                 "%s",
                                                                 "%v"});
// What "--auth" and "--signature" choose among.
constexpr std::array kMechanisms = std::to_array<std::string_view>(
    {"basic", "digest", "simple", "plain", "nosasl", "kerberos", "ldap", "oauth", "oauth2", "oidc",
     "iam", "trust", "md5", "scram-sha-256", "token", "password", "auto", "default"});
constexpr std::array kExtensions =
    std::to_array<std::string_view>({".pem", ".key", ".crt", ".json", ".jks", ".p12", ".keytab",
                                     ".txt", ".yaml", ".yml", ".xml", ".properties"});
constexpr std::array kFirstWords = std::to_array<std::string_view>({"a",          "access",
                                                                    "an",         "argument",
                                                                    "at",         "authentication",
                                                                    "bad",        "broken",
                                                                    "can't",      "cannot",
                                                                    "connect",    "connection",
                                                                    "context",    "could",
                                                                    "couldn't",   "deadline",
                                                                    "decryption", "denied",
                                                                    "dial",       "does",
                                                                    "empty",      "end",
                                                                    "eof",        "error",
                                                                    "exit",       "expected",
                                                                    "expired",    "failed",
                                                                    "field",      "file",
                                                                    "flag",       "for",
                                                                    "forbidden",  "from",
                                                                    "has",        "illegal",
                                                                    "in",         "inappropriate",
                                                                    "incorrect",  "input",
                                                                    "instead",    "insufficient",
                                                                    "invalid",    "is",
                                                                    "key",        "keystore",
                                                                    "length",     "malformed",
                                                                    "may",        "mismatch",
                                                                    "missing",    "must",
                                                                    "no",         "not",
                                                                    "operation",  "option",
                                                                    "or",         "and",
                                                                    "permission", "rejected",
                                                                    "request",    "required",
                                                                    "requires",   "resource",
                                                                    "revoked",    "should",
                                                                    "signature",  "size",
                                                                    "the",        "timed",
                                                                    "timeout",    "to",
                                                                    "token",      "too",
                                                                    "unable",     "unauthorized",
                                                                    "unbound",    "unexpected",
                                                                    "unknown",    "unsupported",
                                                                    "user",       "value",
                                                                    "was",        "will",
                                                                    "with",       "wrong"});

// ${DB_PASSWORD}, $DB_PASSWORD, {{ .Values.password }}, <phrase> and $1. Not
// ${DB_PASSWORD:default}.
bool is_placeholder(std::string_view value) {
  if (value.starts_with("{{") && value.ends_with("}}")) return true;
  if (value.starts_with('<') && value.ends_with('>'))
    return std::ranges::all_of(value, [](char c) { return is_lower(c) || is_one_of(c, "<>-_"); });
  if (!value.starts_with('$')) return false;
  value.remove_prefix(1);
  if ((value.starts_with('{') && value.ends_with('}')) ||
      (value.starts_with('(') && value.ends_with(')'))) {
    return std::ranges::all_of(value.substr(1, value.size() - 2), in_name);
  }
  if (value.size() == 1) return is_digit(value[0]);
  return value.find('_') != kNowhere &&
         std::ranges::all_of(value, [](char c) { return is_upper(c) || c == '_'; });
}

bool is_harmless(std::string_view value) {
  if (value.size() > kLongestRead) return false;
  if (is_placeholder(value) || is_path(value)) return true;
  if (value.size() > 2 && is_one_of(value.front(), "<[(") && is_one_of(value.back(), ">])"))
    value = value.substr(1, value.size() - 2);
  return value.find_first_not_of("*?{}[] ") == kNowhere || among(lower_case(value), kNothing);
}

// "8", "3600", "4096" or "45s", but not a PIN.
bool is_quantity(std::string_view value) {
  constexpr std::array<std::string_view, 5> kUnits = {"ms", "s", "m", "h", "d"};
  unsigned number = 0;
  const std::string_view head = value.substr(0, 5);
  const std::string_view unit(std::from_chars(head.begin(), head.end(), number).ptr, value.end());
  if (unit.size() == value.size()) return false;
  return unit.empty() ? number < 1000 || number % 100 == 0 || std::has_single_bit(number)
                      : among(unit, kUnits);
}

}  // namespace

Secrecy secrecy_of(NameKind name, std::string_view value) {
  if (name == NameKind::kPlain || is_harmless(value)) return Secrecy::kNone;
  if (name >= NameKind::kSecret || looks_generated(value)) return Secrecy::kCertain;
  if (name == NameKind::kVague || is_quantity(value) ||
      among(lower_case(value.substr(0, kLongestRead)), kMechanisms)) {
    return Secrecy::kNone;
  }
  // "--join-on-key customer_id" makes no secret of every customer_id.
  const auto in_identifier = [](char c) { return is_lower(c) || is_one_of(c, "_-."); };
  const bool is_identifier = std::ranges::all_of(value.substr(0, kLongestRead), in_identifier);
  return is_identifier ? Secrecy::kPossible : Secrecy::kCertain;
}

bool looks_generated(std::string_view value) {
  constexpr size_t kShortest = 16;
  value = value.substr(0, kLongestRead);
  if (value.size() < kShortest ||
      !std::ranges::all_of(value, [](char c) { return in_name(c) || is_one_of(c, "+/=%~"); })) {
    return false;
  }
  if (value.find_first_not_of("0123456789abcdefABCDEF") == kNowhere)
    return looks_like_password(value);
  size_t changes = 0;
  for (size_t i = 1; i < value.size(); ++i) {
    const char last = value[i - 1];
    changes += (is_lower(last) && is_upper(value[i])) || (is_digit(last) && is_letter(value[i])) ||
               (is_letter(last) && is_digit(value[i]));
  }
  // With no capitals it is rather an id: a UUID, a pod's name, or a place in a library.
  const bool is_id = value.find_first_of("-.") != kNowhere && std::ranges::none_of(value, is_upper);
  return !is_id && changes > value.size() / 5;
}

bool looks_like_password(std::string_view value) {
  constexpr size_t kShortest = 6;
  value = value.substr(0, kLongestRead);
  return value.size() >= kShortest && std::ranges::any_of(value, is_digit) &&
         std::ranges::any_of(value, is_letter);
}

bool looks_like_credential(std::string_view value) {
  constexpr int kFewestCapitals = 4;
  value = value.substr(0, kLongestRead);
  return std::ranges::any_of(value, is_lower) && !among(lower_case(value), kMechanisms) &&
         (looks_like_password(value) || std::ranges::count_if(value, is_upper) >= kFewestCapitals);
}

bool is_plain_word(std::string_view value) {
  constexpr size_t kLongest = 15;
  if (value.empty() || value.size() > kLongest || !is_letter(value[0])) return false;
  return std::ranges::all_of(value.substr(1), [](char c) { return is_lower(c) || c == '\''; }) ||
         (value.size() <= 5 && std::ranges::all_of(value, is_upper));
}

bool starts_message(std::string_view word) {
  return is_plain_word(word) && among(lower_case(word), kFirstWords);
}

bool is_path(std::string_view value) {
  for (const std::string_view scheme : {"file://", "file:", "classpath:"}) {
    if (value.starts_with(scheme)) value.remove_prefix(scheme.size());
  }
  if (value.size() > kLongestRead ||
      !std::ranges::all_of(value, [](char c) { return in_name(c) || c == '/' || c == '~'; })) {
    return false;
  }
  if (value.starts_with("./") || value.starts_with("../") || value.starts_with("~/") ||
      std::ranges::any_of(kExtensions, [&](auto each) { return value.ends_with(each); })) {
    return true;
  }
  const std::string_view extension = value.substr(value.rfind('.') + 1);
  if (value.find('/') != kNowhere && extension.size() >= 2 &&
      std::ranges::none_of(value, is_upper) && std::ranges::all_of(extension, is_lower))
    return true;
  // A key in base64 can start with a slash too.
  const size_t slash = value.find('/', 1);
  return value.starts_with('/') && slash != kNowhere && slash > 3 &&
         std::ranges::all_of(value.substr(1, slash - 1), is_lower) && !looks_generated(value);
}

}  // namespace epitaph::redaction
