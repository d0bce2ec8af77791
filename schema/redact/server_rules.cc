// Secrets in the commands and settings of Redis and HAProxy, which only blanks set apart.
#include "schema/redact/extent.h"
#include "schema/redact/rules.h"
#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

constexpr size_t kLongestCommand = 512;

struct Argument {
  std::string_view text;
  size_t end = 0;
  bool is_logged = false;  // in quotes and after a space, as MONITOR has it
};

// The argument after the one whose text ends at `end`. It is empty if there is none.
Argument argument_after(const Source& source, size_t end) {
  const size_t begin = next_argument(source, end);
  if (begin == end) return {.text = {}, .end = end};
  const std::string_view text = argument_at(source, begin);
  if (text.empty()) return {.text = {}, .end = end};
  const size_t start = text.data() - source.part(0, 1).data();
  const bool is_spaced = source.at(source.skip_quote(end)) == ' ';
  return {text, start + text.size(), is_spaced && source.skip_quote(begin) > begin};
}

// Whether the quoted `word` follows another argument in quotes.
bool follows_argument(const Source& source, const Word& word) {
  const size_t gap = source.skip_back(word.start - 1, [](char c) { return c == '\\'; }) - 1;
  return source.at(gap) == ' ' && is_quote(source.at(gap - 1));
}

}  // namespace

// AUTH takes a password, or a user and a password.
Finding redis_auth(const Source& source, const Word& word) {
  if (!word.is("auth")) return {};
  const Argument first = argument_after(source, word.end);
  const Argument second = argument_after(source, first.end);
  const bool in_capitals = word.text == "AUTH";
  if (first.is_logged && is_quote(source.at(word.start - 1)) &&
      (in_capitals || !follows_argument(source, word))) {
    // MIGRATE goes on after the password.
    const bool has_user = second.is_logged && second.text != "KEYS";
    return judged(NameKind::kPassword, has_user ? second.text : first.text);
  }
  // Without the quotes, it may be a message about AUTH.
  if (!in_capitals || starts_message(first.text)) return {};
  // Not "user=bob42", though base64 can end in signs.
  const auto is_password = [](std::string_view text) {
    return looks_like_credential(text) &&
           text.substr(0, kLongestCommand).find_first_of("=:") >= text.size() - 2;
  };
  const std::string_view from = is_password(first.text) ? first.text : second.text;
  const std::string_view to = is_password(second.text) ? second.text : first.text;
  if (!is_password(from)) return {};
  return judged(NameKind::kPassword, without_punctuation({from.begin(), to.end()}));
}

Finding redis_field(const Source& source, const Word& word) {
  const size_t gap = source.skip_quote(word.end);
  if (gap == word.end || source.at(gap) != ' ' || source.skip_quote(gap + 1) == gap + 1) return {};
  const NameKind kind = kind_of(word.text, is_written_as_setting(word.text));
  if (kind == NameKind::kPlain) return {};
  const std::string_view value = argument_after(source, word.end).text;
  if (looks_like_credential(value)) return judged(kind, value);
  // Only a command that sets has values. HMGET's next word is another field.
  const size_t line = source.skip_back(word.start, std::not_fn(ends_line));
  const std::string command = lower_case(source.part(line, word.start));
  if (command.find("set\" ") == kNowhere && command.find("set\\\" ") == kNowhere) return {};
  return {value, std::min(secrecy_of(kind, value), Secrecy::kPossible)};
}

// From the first password that a user's rules add or remove to the last.
Finding redis_user(const Source& source, const Word& word) {
  // An ACL file has "user app on >a".
  const bool is_listed = word.text == "user";
  if (!is_listed && !word.is("setuser")) return {};
  Argument rule = argument_after(source, argument_after(source, word.end).end);
  if (is_listed && rule.text != "on" && rule.text != "off") return {};
  std::string_view passwords;
  for (; !rule.text.empty() && rule.end - rule.text.size() < word.end + kLongestCommand;
       rule = argument_after(source, rule.end)) {
    const bool removes = rule.text.starts_with('<') && !rule.text.ends_with('>');
    if (rule.text.size() > 1 && (removes || rule.text.starts_with('>')))
      passwords = {passwords.empty() ? rule.text.begin() + 1 : passwords.begin(), rule.text.end()};
  }
  return judged(NameKind::kPassword, passwords);
}

Finding haproxy_login(const Source& source, const Word& word) {
  if (word.text != "stats") return {};
  const Word next = source.word_at(source.skip(word.end, is_space));
  return next.text == "auth" ? login_password(argument_after(source, next.end).text) : Finding();
}

}  // namespace epitaph::redaction
