#include "schema/redact/names.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

// Endings, because words are run together: PGPASSWORD, -Dtoken, authtoken.
constexpr std::array kSecretEndings = std::to_array<std::string_view>(
    {"password",      "passwords",  "passwd",      "pwd",         "pswd",        "passphrase",
     "passcode",      "secret",     "secrets",     "token",       "credential",  "credentials",
     "authorization", "cookie",     "storepass",   "keypass",     "requirepass", "masterauth",
     "sessionid",     "webhookurl", "otlpheaders", "superdigest", "sonarlogin"});
constexpr std::array kSecretWords = {"jwt"sv, "bearer"sv, "creds"sv, "psw"sv, "psk"sv};
// Secret only as the last word of a setting's name.
constexpr std::array kSettingWords =
    std::to_array<std::string_view>({"key", "keys", "pass", "pw", "auth", "sig", "dsn", "pin",
                                     "otp", "pat", "salt", "webhook", "signature", "tokens"});
// Before one of those, these make it secret anywhere: "api key", -Dmasterkey, api.key.prod.
constexpr std::array kQualifiers = std::to_array<std::string_view>(
    {"api", "access", "secret", "private", "license", "signing", "encryption", "account", "db",
     "auth", "admin", "root", "bind", "master", "app", "client", "subscription"});
// A name that ends so describes a secret, and does not hold one.
constexpr std::array kDescriptions = std::to_array<std::string_view>(
    {"file",    "path",  "dir",      "url",   "uri",       "endpoint", "enabled",
     "timeout", "ttl",   "type",     "name",  "size",      "length",   "provider",
     "class",   "count", "location", "alias", "algorithm", "store"});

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

bool ends_with_any(std::string_view word, const auto& endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
}

bool is_secret_word(std::string_view word) {
  const auto is_qualified = [&](std::string_view setting) {
    return word.ends_with(setting) &&
           ends_with_any(word.substr(0, word.size() - setting.size()), kQualifiers);
  };
  return among(word, kSecretWords) || ends_with_any(word, kSecretEndings) ||
         std::ranges::any_of(kSettingWords, is_qualified);
}

bool is_secret_pair(const std::string& word, const std::string& later) {
  return is_secret_word(later) || ends_with_any(word + later, kSecretEndings) ||
         (among(word, kQualifiers) && among(later, kSettingWords));
}

}  // namespace

Secrecy secrecy_of(std::string_view name, Syntax syntax) {
  if (name.starts_with("-D")) name.remove_prefix(2);
  const bool in_prose = syntax == Syntax::kProse;
  std::string later = take_last_word(name);
  std::string word = take_last_word(name);
  if (is_secret_pair(word, later) || (!in_prose && among(later, kSettingWords))) {
    return Secrecy::kCertain;
  }
  if (in_prose || among(later, kDescriptions)) return Secrecy::kNone;
  while (!word.empty()) {
    later = std::exchange(word, take_last_word(name));
    if (later != "auth" && is_secret_pair(word, later)) return Secrecy::kPossible;
  }
  return Secrecy::kNone;
}

bool is_allowed_variable(std::string_view name) { return among(name, kAllowedVariables); }

}  // namespace epitaph::redaction
