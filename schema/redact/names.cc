#include "schema/redact/names.h"

#include <algorithm>
#include <array>
#include <string>

#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

// Endings, because words are run together: PGPASSWORD, -Dtoken, authtoken.
constexpr std::array kSecretEndings = {
    "password"sv,  "passwords"sv,   "passwd"sv,     "passphrase"sv,    "passcode"sv, "secret"sv,
    "secrets"sv,   "token"sv,       "credential"sv, "credentials"sv,   "apikey"sv,   "accesskey"sv,
    "secretkey"sv, "privatekey"sv,  "licensekey"sv, "authorization"sv, "cookie"sv,   "storepass"sv,
    "keypass"sv,   "requirepass"sv, "dbpass"sv,     "masterauth"sv,    "sessionid"sv};
constexpr std::array kSecretWords = {"pwd"sv, "jwt"sv, "bearer"sv, "creds"sv};
// Secret only as the last word of a setting's name.
constexpr std::array kSettingWords = {"key"sv,  "keys"sv,    "pass"sv,      "pw"sv,
                                      "auth"sv, "sig"sv,     "dsn"sv,       "pin"sv,
                                      "salt"sv, "webhook"sv, "signature"sv, "tokens"sv};
// These make "key" or "pass" secret in prose too.
constexpr std::array kQualifiers = {"api"sv,     "access"sv,  "secret"sv,     "private"sv,
                                    "license"sv, "signing"sv, "encryption"sv, "account"sv,
                                    "db"sv,      "auth"sv};
// A name that ends so describes a secret, and does not hold one.
constexpr std::array kDescriptions = {
    "file"sv, "path"sv, "dir"sv,  "url"sv,  "uri"sv,    "endpoint"sv, "enabled"sv, "timeout"sv,
    "ttl"sv,  "type"sv, "name"sv, "size"sv, "length"sv, "provider"sv, "class"sv,   "count"sv};

constexpr std::array kAllowedVariables = {"CLASSPATH"sv,
                                          "EPITAPH_RELEASE"sv,
                                          "EPITAPH_SERVICE"sv,
                                          "GLIBC_TUNABLES"sv,
                                          "HOSTNAME"sv,
                                          "JAVA_HOME"sv,
                                          "JAVA_OPTS"sv,
                                          "JAVA_TOOL_OPTIONS"sv,
                                          "JDK_JAVA_OPTIONS"sv,
                                          "_JAVA_OPTIONS"sv,
                                          "LANG"sv,
                                          "LC_ALL"sv,
                                          "LC_CTYPE"sv,
                                          "LD_LIBRARY_PATH"sv,
                                          "LD_PRELOAD"sv,
                                          "MALLOC_ARENA_MAX"sv,
                                          "MALLOC_CONF"sv,
                                          "NODE_NAME"sv,
                                          "OMP_NUM_THREADS"sv,
                                          "PATH"sv,
                                          "POD_NAME"sv,
                                          "POD_NAMESPACE"sv,
                                          "TMPDIR"sv,
                                          "TZ"sv};

bool among(std::string_view word, const auto& words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

// Removes the last word of "db.keyStorePassword2" or "API_KEY", and returns it in lower case.
std::string take_last_word(std::string_view& name) {
  size_t end = name.size();
  while (end > 0 && !is_upper(name[end - 1]) && !is_lower(name[end - 1])) --end;
  size_t start = end;
  while (start > 0 && is_lower(name[start - 1])) --start;
  if (start == end) {
    while (start > 0 && is_upper(name[start - 1])) --start;
  } else if (start > 0 && is_upper(name[start - 1])) {
    --start;
  }
  std::string word = lower_case(name.substr(start, end - start));
  name = name.substr(0, start);
  return word;
}

bool is_secret_word(std::string_view word) {
  return among(word, kSecretWords) ||
         std::ranges::any_of(kSecretEndings, [&](auto ending) { return word.ends_with(ending); });
}

}  // namespace

Secrecy secrecy_of(std::string_view name, Syntax syntax) {
  if (name.starts_with("-D")) name.remove_prefix(2);
  const std::string last = take_last_word(name);
  if (is_secret_word(last)) return Secrecy::kCertain;
  const bool is_setting = among(last, kSettingWords);
  if (is_setting && syntax != Syntax::kProse) return Secrecy::kCertain;
  if (syntax == Syntax::kProse && !is_setting) return Secrecy::kNone;
  std::string word = take_last_word(name);
  if (syntax == Syntax::kProse)
    return among(word, kQualifiers) ? Secrecy::kCertain : Secrecy::kNone;
  if (is_secret_word(word + last)) return Secrecy::kCertain;
  if (among(last, kDescriptions)) return Secrecy::kNone;
  for (; !word.empty(); word = take_last_word(name)) {
    if (is_secret_word(word)) return Secrecy::kPossible;
  }
  return Secrecy::kNone;
}

bool is_allowed_variable(std::string_view name) { return among(name, kAllowedVariables); }

}  // namespace epitaph::redaction
