#include "schema/redact/names.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "schema/redact/source.h"
#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

// Endings, because words are run together: PGPASSWORD, -Dtoken, authtoken.
constexpr std::array kPasswordEndings = std::to_array<std::string_view>(
    {"password", "passwords", "passwd", "pwd", "pswd", "passphrase", "passcode", "storepass",
     "keypass", "requirepass", "masterauth", "mnemonic"});
constexpr std::array kSecretEndings = std::to_array<std::string_view>(
    {"secret", "secrets", "token", "credential", "credentials", "authorization", "cookie",
     "sessionid", "secretid", "webhookurl", "superdigest", "sonarlogin", "accesssignature"});
constexpr std::array kSecretWords = {"jwt"sv, "bearer"sv, "creds"sv, "psw"sv, "psk"sv};
// Secret only as the last word of a setting's name.
constexpr std::array kSettingWords =
    std::to_array<std::string_view>({"key", "keys", "pass", "pw", "auth", "sig", "dsn", "pin",
                                     "otp", "pat", "salt", "webhook", "signature", "tokens"});
// Before one of those, these make it secret anywhere: "api key", -Dmasterkey, api.key.prod.
constexpr std::array kQualifiers = std::to_array<std::string_view>(
    {"api",     "access", "secret",       "private", "license", "signing", "encryption",
     "account", "db",     "auth",         "admin",   "root",    "bind",    "master",
     "app",     "client", "subscription", "shared",  "hmac",    "aes",     "pragma"});
// The keys of data, and the tokens of parsers and of paging.
constexpr std::array kInnocentQualifiers = std::to_array<std::string_view>(
    {"partition",  "sort",      "foreign", "unique",       "cache",        "routing",
     "shard",      "sharding",  "row",     "group",        "public",       "idempotency",
     "record",     "object",    "index",   "join",         "map",          "lookup",
     "range",      "label",     "tag",     "topology",     "lock",         "duplicate",
     "project",    "parameter", "page",    "continuation", "cancellation", "unrecognized",
     "unexpected", "expecting", "illegal", "near",         "start",        "end"});
// A name that ends so says in what form it holds the secret: passwordHash, SECRET_KEY_BASE.
constexpr std::array kForms = std::to_array<std::string_view>(
    {"value", "string", "text", "plain", "raw", "hash", "hex", "base", "b", "bytes", "data", "pem",
     "json", "confirm", "confirmation"});
// A name that ends so describes a secret, and does not hold one.
constexpr std::array kDescriptions = std::to_array<std::string_view>(
    {"file",         "path",      "dir",        "url",        "uri",       "endpoint", "enabled",
     "timeout",      "ttl",       "type",       "name",       "size",      "length",   "provider",
     "class",        "count",     "location",   "alias",      "algorithm", "store",    "id",
     "arn",          "ref",       "source",     "policy",     "encoder",   "mode",     "method",
     "header",       "prefix",    "issuer",     "audience",   "scope",     "format",   "domain",
     "host",         "port",      "version",    "region",     "user",      "username", "manager",
     "handler",      "strategy",  "validity",   "expiration", "env",       "stdin",    "serializer",
     "deserializer", "converter", "encryption", "pattern",    "field"});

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
  return std::ranges::any_of(endings, [&](auto ending) { return ends_with(word, ending); });
}

// What the word `later` says, where it follows `word`.
NameKind kind_of_pair(const std::string& word, const std::string& later) {
  const std::string both = word + later;
  if (ends_with_any(both, kPasswordEndings)) return NameKind::kPassword;
  if (ends_with_any(both, kSecretEndings) || among(later, kSecretWords)) return NameKind::kSecret;
  for (const std::string_view setting : kSettingWords) {
    if (!ends_with(later, setting)) continue;
    const std::string_view rest = std::string_view(later).substr(0, later.size() - setting.size());
    if (rest.empty() ? among(word, kQualifiers) : ends_with_any(rest, kQualifiers))
      return setting == "pass" || setting == "pw" ? NameKind::kPassword : NameKind::kSecret;
  }
  return NameKind::kPlain;
}

NameKind kind_of_setting_word(std::string_view word, std::string_view later, bool is_setting) {
  // A table's, or that of a storage account.
  if (word == "primary" || word == "secondary") return NameKind::kVague;
  if (later == "pass" || later == "pw") return is_setting ? NameKind::kPassword : NameKind::kLikely;
  if (later == "pin" || later == "otp") return is_setting ? NameKind::kSecret : NameKind::kLikely;
  return is_setting ? NameKind::kLikely : NameKind::kVague;
}

// Kafka's basic.auth.user.info and OpenTelemetry's otel.exporter.otlp.traces.headers.
bool holds_login(std::string_view rest, std::string_view word, std::string_view later) {
  if (later == "info") return word == "user" && take_last_word(rest) == "auth";
  return later == "headers" && (word == "otlp" || take_last_word(rest) == "otlp");
}

}  // namespace

NameKind kind_of(std::string_view name, bool is_setting) {
  constexpr size_t kLongestName = 200;
  if (name.size() > kLongestName) name.remove_prefix(name.size() - kLongestName);
  if (name.starts_with("-D")) name.remove_prefix(2);
  std::string later = take_last_word(name);
  std::string word = take_last_word(name);
  // WildFly's.
  if (word == "clear" && later == "text") return NameKind::kPassword;
  if (among(later, kForms)) later = std::exchange(word, take_last_word(name));
  if ((later == "key" || later == "keys" || later == "token") && among(word, kInnocentQualifiers))
    return NameKind::kPlain;
  if (const NameKind kind = kind_of_pair(word, later); kind != NameKind::kPlain) return kind;
  if (holds_login(name, word, later)) return NameKind::kSecret;
  if (among(later, kSettingWords)) return kind_of_setting_word(word, later, is_setting);
  if (!is_setting || among(later, kDescriptions)) return NameKind::kPlain;
  while (!word.empty()) {
    later = std::exchange(word, take_last_word(name));
    if (later != "auth" && kind_of_pair(word, later) != NameKind::kPlain) return NameKind::kLikely;
  }
  return NameKind::kPlain;
}

bool is_written_as_setting(std::string_view name) {
  if (name.starts_with('-') || name.starts_with("X-") || name.starts_with("x-")) return true;
  if (name.find('_') != kNowhere && std::ranges::none_of(name, is_lower)) return true;
  // Not a Java class or member, nor a file.
  const auto starts_class = [](char c, char next) { return c == '.' && is_upper(next); };
  return std::ranges::count(name, '.') >= 2 &&
         std::ranges::adjacent_find(name, starts_class) == name.end();
}

bool is_allowed_variable(std::string_view name) { return among(name, kAllowedVariables); }

}  // namespace epitaph::redaction
