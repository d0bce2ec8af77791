// Values that follow their names.
#include <optional>

#include "schema/redact/extent.h"
#include "schema/redact/rules.h"
#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

using namespace std::string_view_literals;

// One word follows these, and is the secret.
constexpr std::array kSchemes = {"bearer"sv, "basic"sv,     "token"sv,
                                 "apikey"sv, "negotiate"sv, "ntlm"sv};

constexpr std::array kKeyParts = {"d"sv, "p"sv, "q"sv, "dp"sv, "dq"sv, "qi"sv, "k"sv};

// What stands between a name and its value.
struct Sign {
  size_t value = 0;
  bool is_colon = false;
  bool spaced = false;
  bool name_is_quoted = false;
};

// Past what PHP adds to a field's name: ["password":"User":private] or [password:protected].
size_t skip_visibility(const Source& source, size_t i) {
  if (source.at(i) != ':') return i;
  const size_t end = source.skip(i, [](char c) { return in_name(c) || is_one_of(c, ":\"\\"); });
  const std::string_view added = source.part(i, end);
  return source.at(end) == ']' && (added.ends_with(":private") || added == ":protected") ? end : i;
}

// Past the quote that closes a name, if it has one.
size_t skip_name_quote(const Source& source, size_t i) {
  if (source.has(i, "&quot;")) return i + 6;
  const size_t after = source.skip_quote(i);
  // Erlang's <<"password">>.
  return after > i && source.has(after, ">>") ? after + 2 : after;
}

std::optional<Sign> sign_after(const Source& source, const Word& name) {
  size_t i = name.end;
  // HikariCP pads a name with dots.
  if (ends_with(name.text, "...") && is_quote(source.at(i))) return Sign{i};
  if (source.at(i) == '[' && in_name(source.at(i + 1))) i = source.skip(i + 1, in_name) + 1;
  size_t after_quote = skip_name_quote(source, i);
  const bool quoted = after_quote > i;
  // PHP serializes an array as s:8:"password";s:1:"a", and a session as password|s:1:"a".
  if (source.has(after_quote, quoted ? ";s:" : "|s:"))
    return Sign{.value = after_quote + 1, .name_is_quoted = true};
  after_quote = skip_visibility(source, after_quote);
  // env["token"] and Key (token)=(a).
  const char closer = source.at(after_quote);
  const size_t after_name = after_quote + (closer == ']' || source.has(after_quote, ")=("));
  i = source.skip(after_name, is_space);
  const char c = source.at(i);
  if (c != '=' && c != ':' && c != '-' && c != '%') return std::nullopt;
  const bool padded = i > after_name;
  size_t length = 1;
  if (source.has(i, "%3D") || source.has(i, "%3d")) {
    length = 3;
  } else if ((padded && (source.has(i, "-> ") || source.has(i, ":= "))) ||
             (source.has(i, "=>") && (padded || quoted || is_one_of(source.at(i + 2), " \"'")))) {
    length = 2;
  } else if (c == '-' || c == '%' || source.has(i, "::") || source.has(i, "== ")) {
    return std::nullopt;
  }
  const size_t end = i + length;
  size_t value = source.skip(end, is_space);
  // PHP's var_dump and Erlang's printer can put the value on the next line.
  if (const size_t below = source.skip(value, is_blank);
      length == 2 && skip_string_type(source, below) > below) {
    value = below;
  }
  // In "password= user=app" there is none.
  if (c == '=' && length == 1 && !padded && source.at(source.skip(value, in_name)) == '=')
    value = end;
  if (!source.is_prose() && c == '=' && !padded) value = end;
  return Sign{value, c == ':' && length == 1, padded || value > end, quoted};
}

// The word before, if one space parts them.
std::string_view word_before(const Source& source, const Word& word) {
  if (source.at(word.start - 1) != ' ') return {};
  return source.part(source.skip_back(word.start - 1, is_letter), word.start - 1);
}

// "API key" is secret, and "unexpected token" is not.
NameKind kind_in_sentence(const Source& source, const Word& name, bool is_setting) {
  const size_t before = name.text.size() <= 5 ? word_before(source, name).size() : 0;
  if (before > 0 && among(lower_case(name.text), std::array{"key"sv, "token"sv}))
    return kind_of(source.part(name.start - before - 1, name.end), is_setting);
  return kind_of(name.text, is_setting);
}

bool is_exception(std::string_view word) {
  return (word.ends_with("Exception") || word.ends_with("Error")) &&
         std::ranges::all_of(word, [](char c) { return in_name(c) || c == '$'; });
}

// Whether what follows "secret: " is the rest of a message.
bool is_message(const Source& source, const Word& name, NameKind kind, size_t begin) {
  const std::string_view token = source.token_at(begin);
  const std::string_view first = token.substr(0, token.find_last_not_of(",.:;!)>") + 1);
  if (is_exception(first)) return true;
  const bool goes_on =
      source.at(begin + token.size()) == ' ' && !is_blank(source.at(begin + token.size() + 1));
  const bool in_sentence = !word_before(source, name).empty();
  // Indented, it is a line of YAML.
  const size_t indent = source.skip_back(name.start, is_space);
  if (indent < name.start && source.at(indent - 1) == '\n') return false;
  if (starts_message(first) && (goes_on || in_sentence)) return true;
  // JSON would have its value in quotes too.
  if (is_quote(source.at(name.end)) && is_plain_word(first) && goes_on) return true;
  // The name of a secret that follows.
  if (token.ends_with(':') && goes_on && is_plain_word(first) && in_sentence) return true;
  if (kind == NameKind::kPassword || !in_sentence || !is_plain_word(name.text)) return false;
  const bool is_status = first.size() == 3 && std::ranges::all_of(first, is_digit);
  return (is_plain_word(first) && goes_on) || is_status || first.starts_with("https://") ||
         first.starts_with("http://");
}

size_t scheme_length(std::string_view value) {
  const size_t space = value.substr(0, 12).find(' ');
  if (space == kNowhere || !among(lower_case(value.substr(0, space)), kSchemes)) return 0;
  const std::string_view next = value.substr(space + 1, 20);
  return starts_message(next.substr(0, next.find(' '))) ? 0 : space + 1;
}

// "Digest a=1, b=2" and "a=1; sid=2" have names inside. They end with their quotes, line or option.
std::optional<std::string_view> header_at(const Source& source, const Word& name, size_t begin) {
  const std::string tail =
      lower_case(source.part(std::max(name.start + 13, name.end) - 13, name.end));
  const bool is_cookie = tail.ends_with("cookie");
  const Word first = source.word_at(begin);
  if (first.text.empty() || name.text.starts_with('-') ||
      !(is_cookie || (tail == "authorization" && source.at(first.end) == ' '))) {
    return std::nullopt;
  }
  size_t end = std::min(source.find(Stop::kLineEnd, begin), source.find(Stop::kNextOption, begin));
  if (is_quote(source.at(name.start - 1)))
    end = std::min(end, source.closing_quote(name.start - 1));
  if (is_cookie) end = std::min(end, source.find(Stop::kNextItem, begin));
  return without_punctuation(source.part(begin, end));
}

Setting setting_of(const Source& source, const Word& name, const Sign& sign) {
  const char before = source.at(name.start - 1);
  if (before == '?' || before == '&') return Setting::kParameter;
  if (before == ';') return Setting::kProperty;
  if (name.text.starts_with('-')) return is_quote(before) ? Setting::kField : Setting::kWord;
  const size_t indent = source.skip_back(name.start, is_space);
  const char opener = source.at(indent - 1);
  if (source.is_prose() && ends_line(opener)) {
    // Not "PGPASSWORD=a psql" or "password=a was refused".
    const bool is_file = opener == '\n' || source.at(source.find(Stop::kLineEnd, name.end)) == '\n';
    const bool is_variable = std::ranges::none_of(name.text, is_lower);
    if (sign.spaced || (is_file && !is_variable) || name.text.find('.') != kNowhere)
      return Setting::kLine;
    return Setting::kProperty;
  }
  const bool is_go = sign.is_colon && !sign.spaced && is_upper(name.text[0]);
  return is_go || is_one_of(opener, ",;({[\"'") ? Setting::kField : Setting::kWord;
}

NameKind kind_of_assigned(const Source& source, const Word& name, const Sign& sign) {
  const char before = source.at(name.start - 1);
  const bool is_parameter = before == '?' || before == '&' || before == ';';
  // OAuth's, or the key of an Azure function. A short one is a country's or an error's.
  if (is_parameter && name.text == "code" && source.word_at(sign.value).text.size() >= 16)
    return NameKind::kSecret;
  // The private parts of a JSON web key.
  if (sign.name_is_quoted && among(name.text, kKeyParts)) return NameKind::kVague;
  // Docker's login, in base64. An object of that name has fields that speak for themselves.
  if (sign.name_is_quoted && name.text == "auth" && !is_one_of(source.at(sign.value), "{[") &&
      looks_like_credential(value_at(source, sign.value, Setting::kWord))) {
    return NameKind::kSecret;
  }
  // The end of a path or the user of a URL, but not the option " /password:".
  if (sign.is_colon && before == '/' && !is_blank(source.at(name.start - 2)))
    return NameKind::kPlain;
  // An option's "auth:8080" is a host and a port, but openssl's "pass:word" is what it says.
  const bool is_pair = !sign.is_colon || sign.spaced || sign.name_is_quoted;
  const bool is_setting = (is_pair && (!source.is_prose() || is_written_as_setting(name.text))) ||
                          ((is_parameter || name.text == "auth") && !sign.is_colon) ||
                          (!source.is_prose() && name.text == "pass");
  const NameKind kind = kind_in_sentence(source, name, is_setting);
  // A part of an ARN, or of a key in Redis.
  return !is_pair && before == ':' ? std::min(kind, NameKind::kVague) : kind;
}

// Whether a name and a tab start a line, and one more column ends it.
bool is_row(const Source& source, const Word& name, size_t value) {
  const std::string_view column = source.token_at(value);
  return source.at(name.end) == '\t' && ends_line(source.at(name.start - 1)) &&
         ends_line(source.at(value + column.size())) && !starts_message(column);
}

}  // namespace

Finding assignment(const Source& source, const Word& word) {
  const auto sign = sign_after(source, word);
  if (!sign) return {};
  const NameKind kind = kind_of_assigned(source, word, *sign);
  if (kind == NameKind::kPlain) return {};
  size_t begin = sign->value;
  if (source.syntax() == Syntax::kArgument && word.start == 0 && !sign->spaced)
    return judged(kind, source.part(begin, source.size()));

  const Setting setting = setting_of(source, word, *sign);
  if (const size_t scheme = scheme_length(source.part(begin, source.size())))
    return judged(kind, value_at(source, begin + scheme, Setting::kWord));
  const bool may_be_message = sign->is_colon && sign->spaced;
  if (may_be_message && is_message(source, word, kind, begin)) return {};
  std::optional<std::string_view> header;
  if (setting != Setting::kParameter && !sign->name_is_quoted)
    header = header_at(source, word, begin);
  std::string_view value = header ? *header : value_at(source, begin, setting);
  value.remove_prefix(scheme_length(value));
  // What follows a path or a "null" is not a part of it. But a passphrase can start with "no".
  const std::string_view first = value_at(source, begin, Setting::kWord);
  if (!header && !first.empty() && secrecy_of(NameKind::kSecret, first) == Secrecy::kNone &&
      (!is_plain_word(first) || among(first, std::array{"null"sv, "true"sv, "false"sv}))) {
    return {};
  }
  Finding finding = judged(kind, value);
  // "Bad token: foo" makes no secret of every foo.
  if (may_be_message && is_plain_word(value))
    finding.secrecy = std::min(finding.secrecy, Secrecy::kPossible);
  return finding;
}

Finding pair_or_call(const Source& source, const Word& word) {
  if (source.at(word.end) == '(') {
    if (source.skip_quote(word.end + 1) == word.end + 1 || word.text.starts_with("get")) return {};
    const NameKind kind = kind_of(word.text, false);
    // The argument of a secret("db") names one.
    const bool sets = kind == NameKind::kPassword || word.text.find("set") != kNowhere;
    return judged(sets ? kind : std::min(kind, NameKind::kVague),
                  value_at(source, word.end + 1, Setting::kWord));
  }
  const size_t comma = skip_name_quote(source, word.end);
  if (source.at(comma) != ',') return {};
  const bool name_is_quoted = comma > word.end;
  size_t open = word.start - 1 - (comma - word.end);
  // Python's b'password', and Elixir's :password.
  if (name_is_quoted ? skip_string_type(source, open) == open + 1 : source.at(open) == ':') --open;
  const size_t begin = source.skip(comma + 1, is_space);
  const size_t quote = skip_string_type(source, begin);
  const bool quoted = source.skip_quote(quote) > quote;
  // Erlang's tuple. In other languages, strings in braces are an array or a set.
  const bool is_tuple =
      source.at(open) == '{' && quoted && (!name_is_quoted || source.has(begin, "<<"));
  const bool is_array = is_one_of(source.at(open), "[{") && name_is_quoted && !is_tuple &&
                        (quoted || source.at(open) == '[');
  if (source.at(open) != '(' && !is_tuple && !is_array) return {};
  const bool is_setting = is_written_as_setting(word.text);
  const NameKind kind = kind_of(word.text, is_setting);
  if (kind == NameKind::kPlain) return {};
  std::string_view value = quoted
                               ? value_at(source, begin, Setting::kWord)
                               : source.part(begin, std::min(source.closing_bracket(open),
                                                             source.find(Stop::kLineEnd, begin)));
  value.remove_prefix(scheme_length(value));
  // Columns or parameters: (password, email) and ["password", "email"].
  const bool may_be_names = is_array || (!quoted && !is_setting && word.text.find('.') == kNowhere);
  if (may_be_names && (!looks_like_password(value) || value.substr(0, 200).find(", ") != kNowhere))
    return {};
  return judged(kind, value);
}

Finding mention(const Source& source, const Word& word) {
  if (word.text.starts_with('-')) return {};
  size_t begin = source.skip(word.end, is_space);
  if (source.has(begin, "is ") || source.has(begin, "to ")) begin += 3;
  const bool enclosed =
      source.skip_quote(begin) > begin || source.at(begin) == '[' || source.has(begin, "E'");
  if (source.has(begin + enclosed, "0x")) return {};
  if (!enclosed &&
      !(is_row(source, word, begin) && kind_of(word.text, false) == NameKind::kPassword)) {
    // The word must look the part, and not be the next name or a place in the source.
    const Word next = source.word_at(begin);
    if (is_one_of(source.at(next.end), ":(") ||
        (source.at(next.end) == '=' && !looks_generated(next.text)) ||
        !looks_like_password(source.token_at(begin)) || is_one_of(source.at(begin), "=:(<{")) {
      return {};
    }
  }
  NameKind kind = kind_in_sentence(source, word, false);
  if (kind < NameKind::kSecret) return {};
  // In a sentence, a secret "db" is the name of one. SQL has its words in capitals.
  const bool is_keyword = enclosed && std::ranges::none_of(word.text, is_lower);
  if (kind != NameKind::kPassword && !is_keyword && source.at(word.end) == ' ' &&
      is_plain_word(word.text) && kind_of(word.text, false) == kind) {
    kind = NameKind::kVague;
  }
  // Spring prints an object as "AuthenticationToken [Principal=bob]".
  if (kind != NameKind::kPassword && source.at(begin) == '[') kind = NameKind::kVague;
  return judged(kind, value_at(source, begin, Setting::kWord));
}

}  // namespace epitaph::redaction
