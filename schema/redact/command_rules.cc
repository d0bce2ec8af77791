// Secrets among a program's arguments, also where a message quotes or lists them.
#include "schema/redact/extent.h"
#include "schema/redact/rules.h"

namespace epitaph::redaction {
namespace {

enum class Form {
  kAttached,      // -pSECRET
  kSeparate,      // -p SECRET
  kAfterPercent,  // -U user%SECRET
  kLogin,         // user/SECRET@alias, which anywhere else is a package and its version
};

struct PasswordFlag {
  std::string_view program;
  std::string_view flag;
  Form form;
};

// Flags that mean a password only to one program.
constexpr std::array kPasswordFlags = std::to_array<PasswordFlag>({
    {"mysql", "-p", Form::kAttached},
    {"mysqladmin", "-p", Form::kAttached},
    {"mysqldump", "-p", Form::kAttached},
    {"mariadb", "-p", Form::kAttached},
    {"mariadb-admin", "-p", Form::kAttached},
    {"mariadb-dump", "-p", Form::kAttached},
    {"mongo", "-p", Form::kSeparate},
    {"mongosh", "-p", Form::kSeparate},
    {"mongodump", "-p", Form::kSeparate},
    {"sshpass", "-p", Form::kSeparate},
    {"beeline", "-p", Form::kSeparate},
    {"cqlsh", "-p", Form::kSeparate},
    {"login", "-p", Form::kSeparate},
    {"sqlcmd", "-P", Form::kSeparate},
    {"redis-cli", "-a", Form::kSeparate},
    {"redis-benchmark", "-a", Form::kSeparate},
    {"valkey-cli", "-a", Form::kSeparate},
    {"valkey-benchmark", "-a", Form::kSeparate},
    {"keydb-cli", "-a", Form::kSeparate},
    {"ldapsearch", "-w", Form::kSeparate},
    {"ssh-keygen", "-N", Form::kSeparate},
    {"unzip", "-P", Form::kSeparate},
    {"smbclient", "-U", Form::kAfterPercent},
    {"sqlplus", "", Form::kLogin},
    {"sqlldr", "", Form::kLogin},
    {"expdp", "", Form::kLogin},
    {"impdp", "", Form::kLogin},
    {"rman", "", Form::kLogin},
});

// A flag that starts so is a switch, and takes no value.
constexpr std::array kSwitchWords = std::to_array<std::string_view>(
    {"no", "ask", "prompt", "use", "show", "print", "skip", "with", "without", "enable", "disable",
     "require", "allow", "generate"});
// An argument that starts so is an option, and hardly a password.
constexpr std::array kOptionWords = std::to_array<std::string_view>(
    {"host",   "hostname", "port",   "user",    "username", "database", "dbname",
     "config", "verbose",  "debug",  "quiet",   "help",     "log",      "dry",
     "force",  "batch",    "ssl",    "tls",     "insecure", "all",      "output",
     "file",   "url",      "server", "timeout", "h",        "p",        "u",
     "v",      "d",        "f",      "e",       "jar",      "cp"});

constexpr size_t kLongestUser = 100;

constexpr std::array kGroups =
    std::to_array<std::string_view>({"nogroup", "staff", "users", "wheel", "www-data"});

// "dry" of "--dry-run".
std::string_view first_word(std::string_view flag) {
  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  return flag.substr(0, flag.find('-'));
}

// To hide an option's name costs little, so in doubt it is a password that starts with dashes.
bool is_option(std::string_view argument, NameKind flag) {
  const std::string_view head = argument.substr(0, 100);
  const std::string_view name = head.substr(0, head.find('='));
  if (!name.starts_with('-') || name.starts_with("---")) return false;
  for (const std::string_view jvm : {"-XX:", "-Xmx", "-Xms", "-Xss", "-Xlog"}) {
    if (name.starts_with(jvm)) return true;
  }
  const bool has_value = name.size() + 1 < head.size();
  if (name.starts_with("-D")) return has_value && std::ranges::all_of(name, in_name);
  if (!std::ranges::all_of(name, [](char c) { return is_lower(c) || c == '-' || c == '.'; }))
    return false;
  return has_value || flag < NameKind::kSecret || among(first_word(name), kOptionWords) ||
         among(first_word(name), kSwitchWords) || kind_of(name, true) != NameKind::kPlain;
}

bool starts_argument(const Source& source, const Word& word) {
  const char before = source.at(word.start - 1);
  return is_blank(before) || is_one_of(before, "\"'[(,=");
}

Finding after_program(const Source& source, const PasswordFlag& known, size_t from) {
  constexpr size_t kReach = 512;
  const size_t end = source.is_prose() ? source.find(Stop::kLineEnd, from) : source.size();
  for (size_t i = from; i < std::min(end, from + kReach); ++i) {
    const Word word = source.word_at(i);
    i = word.end;
    if (word.text.empty() || !starts_argument(source, word)) continue;
    if (known.form == Form::kLogin && source.at(word.end) == '/') {
      const std::string_view login =
          value_at(source, word.end + 1, Setting::kArgument).substr(0, kReach);
      return judged(NameKind::kPassword, login.substr(0, login.rfind('@')));
    }
    if (known.form == Form::kLogin || !word.text.starts_with(known.flag)) continue;
    const size_t begin = word.start + known.flag.size();
    const size_t next = next_argument(source, begin);
    // A lone -p of mysql asks at the terminal.
    if (known.form == Form::kAttached && next > begin && source.skip_quote(begin) == begin) break;
    std::string_view value = argument_at(source, known.form == Form::kAttached ? begin : next);
    if (known.form == Form::kAfterPercent) {
      const size_t sign = value.substr(0, kReach).find('%');
      value.remove_prefix(sign == kNowhere ? value.size() : sign + 1);
    }
    return judged(NameKind::kPassword, value);
  }
  return {};
}

}  // namespace

Secrecy secrecy_after_flag(std::string_view flag, std::string_view next) {
  if (!flag.starts_with('-') || !std::ranges::all_of(flag, in_name)) return Secrecy::kNone;
  const NameKind kind = kind_of(flag, true);
  if (kind == NameKind::kPlain || is_option(next, kind)) return Secrecy::kNone;
  if (among(first_word(flag), kSwitchWords)) return secrecy_of(NameKind::kVague, next);
  const bool may_be_option = next.starts_with('-') && !looks_like_password(next);
  return std::min(secrecy_of(kind, next), may_be_option ? Secrecy::kPossible : Secrecy::kCertain);
}

Finding flag_value(const Source& source, const Word& word) {
  if (word.text[0] != '-' || !starts_argument(source, word)) return {};
  const size_t begin = next_argument(source, word.end);
  if (begin == word.end || kind_of(word.text, true) == NameKind::kPlain) return {};
  const std::string_view value = value_at(source, begin, Setting::kArgument);
  // "--password is required"
  if (source.is_prose() && starts_message(value)) return {};
  return {value, secrecy_after_flag(word.text, value)};
}

Finding login_password(std::string_view login) {
  const size_t colon = login.substr(0, kLongestUser).find(':');
  if (colon == kNowhere) return {};
  const std::string_view password = login.substr(colon + 1);
  // Some services take a key as the user.
  return password.empty() ? judged(NameKind::kVague, login.substr(0, colon))
                          : judged(NameKind::kPassword, password);
}

Finding user_flag(const Source& source, const Word& word) {
  if (word.text != "-u" && !(word.text.starts_with("--") && word.text.ends_with("user"))) return {};
  const size_t begin = source.at(word.end) == '=' ? word.end + 1 : next_argument(source, word.end);
  if (begin == word.end) return {};
  const std::string_view login = argument_at(source, begin);
  const size_t colon = login.substr(0, kLongestUser).find(':');
  if (colon == kNowhere) return {};
  const std::string_view user = login.substr(0, colon);
  const std::string_view password = login.substr(colon + 1);
  // A URL, or a container's user and group.
  const bool is_id = !user.empty() && std::ranges::all_of(user, is_digit) && password.size() <= 5;
  if (password.starts_with("//") || user == "jdbc" || is_id || password == user ||
      among(password, kGroups))
    return {};
  return login_password(login);
}

Finding curl_flag(const Source& source, const Word& word) {
  // Headers make its commands long.
  constexpr size_t kReach = 8 << 10;
  // Options without a value can share a dash with one that has a value.
  const size_t letter = word.text.find_first_not_of("0123469BfgGiIjJklLnNOpqRsSvZ", 1);
  if (letter == kNowhere || !is_one_of(word.text[letter], "uUb") ||
      !starts_argument(source, word) ||
      source.find(Stop::kCurl, word.start - std::min(word.start, kReach)) > word.start) {
    return {};
  }
  const size_t end = word.start + letter + 1;
  const size_t begin = next_argument(source, end);
  const bool is_joined =
      begin == end && source.skip_quote(end) == end && !is_quote(source.at(word.start - 1));
  std::string_view value = argument_at(source, is_joined ? word.start : begin);
  if (is_joined) value.remove_prefix(std::min(letter + 1, value.size()));
  if (word.text[letter] != 'b') return login_password(value);
  // Without a sign, it names a file of cookies.
  return value.substr(0, kLongestUser).find('=') == kNowhere ? Finding()
                                                             : judged(NameKind::kSecret, value);
}

Finding program_password(const Source& source, const Word& word) {
  if (word.text.size() < 4 || word.text.size() > 16 || !is_lower(word.text[0])) return {};
  const auto* known = std::ranges::find(kPasswordFlags, word.text, &PasswordFlag::program);
  if (known == kPasswordFlags.end() || next_argument(source, word.end) == word.end) return {};
  return after_program(source, *known, word.end);
}

}  // namespace epitaph::redaction
