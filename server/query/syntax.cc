#include "server/query/syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "schema/text/text.h"

namespace epitaph {
namespace {

// Queries get pasted from chats and documents, which put typographic marks in.
constexpr std::array<std::string_view, 6> kSpaces = {" ", "\t", "\n", "\r", "\u00A0", "\uFEFF"};
constexpr std::array<std::string_view, 3> kQuotes = {"\"", "\u201C", "\u201D"};

template <size_t N>
size_t length_of_any(std::string_view text, const std::array<std::string_view, N>& marks) {
  const auto* found =
      std::ranges::find_if(marks, [&](auto mark) { return text.starts_with(mark); });
  return found == marks.end() ? 0 : found->size();
}

// A single colon ends a key. "rocksdb::DB" is free text, and "frame:::f" has a key.
bool ends_key(std::string_view rest) {
  return rest.starts_with(':') && (!rest.starts_with("::") || rest.starts_with(":::"));
}

// Reads one word from `at`. False if it leaves a quote open.
bool scan_word(std::string_view query, size_t at, QueryWord& word) {
  word.start = word.value_start = at;
  bool quoted = false;
  bool may_have_key = true;
  while (at < query.size() && (quoted || !length_of_any(query.substr(at), kSpaces))) {
    const std::string_view rest = query.substr(at);
    if (const size_t quote = length_of_any(rest, kQuotes)) {
      quoted = !quoted;
      at += quote;
      continue;
    }
    const bool escaped = rest.size() > 1 && rest[0] == '\\';
    at += 1 + escaped;
    if (!quoted && rest[0] == ':' && std::exchange(may_have_key, false) && !word.text.empty() &&
        ends_key(rest)) {
      word = {word.negated, lower_case(word.text), "", "", false, word.start, uint32_t(at)};
      continue;
    }
    const bool wildcard = rest[0] == '*';
    word.text += rest[escaped];
    word.glob += wildcard ? "*" : literal_glob(rest.substr(escaped, 1));
    word.has_wildcard |= wildcard;
  }
  word.end = at;
  return !quoted;
}

}  // namespace

ParsedQuery parse_query(std::string_view query) {
  ParsedQuery parsed;
  const auto size = static_cast<uint32_t>(query.size());
  if (query.size() > kMaxQueryBytes) {
    parsed.mistake = {fmt::format("a query may have up to {} bytes", kMaxQueryBytes), 0, size};
  } else if (query.find('\0') != query.npos) {
    parsed.mistake = {"a query cannot hold a NUL character", 0, size};
  }
  for (size_t at = 0; at < query.size() && !parsed.mistake;) {
    if (const size_t space = length_of_any(query.substr(at), kSpaces)) {
      at += space;
      continue;
    }
    QueryWord& word = parsed.words.emplace_back();
    word.negated = query[at] == '-' || query[at] == '!';
    const bool closed = scan_word(query, at + word.negated, word);
    const std::string_view typed = query.substr(at, word.end - at);
    if (!closed) {
      parsed.mistake = {fmt::format("'{}' lacks its closing quote", typed), uint32_t(at), word.end,
                        std::string(typed) + '"'};
    } else if (parsed.words.size() > kMaxQueryWords) {
      parsed.mistake = {fmt::format("a query may have up to {} words", kMaxQueryWords),
                        uint32_t(at), size};
    }
    at = word.end;
  }
  return parsed;
}

std::string literal_glob(std::string_view text) {
  std::string glob;
  for (const char c : text) {
    if (c == '*' || c == '\\') glob += '\\';
    glob += c;
  }
  return glob;
}

std::string quoted_for_query(std::string_view text) {
  std::string typed;
  bool plain = !text.empty() && text[0] != '-' && text[0] != '!';
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (length_of_any(rest, kQuotes) || rest[0] == '*' || rest[0] == '\\') typed += '\\';
    plain &= !length_of_any(rest, kSpaces) && rest[0] != ':';
    typed += rest[0];
  }
  return plain ? typed : '"' + typed + '"';
}

}  // namespace epitaph
