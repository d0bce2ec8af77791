// Splitting a query into its words.
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "schema/text/text.h"
#include "server/query/syntax.h"

namespace epitaph {
namespace {

// Queries get pasted from chats and documents, which put typographic marks in.
constexpr std::array<std::string_view, 6> kSpaces = {" ", "\t", "\n", "\r", "\u00A0", "\uFEFF"};
constexpr std::array<std::string_view, 3> kQuotes = {"\"", "\u201C", "\u201D"};
constexpr std::array<std::string_view, 4> kSeparators = {":", "!=", "==", "="};

template <size_t N>
std::string_view first_of(std::string_view text, const std::array<std::string_view, N>& marks) {
  const auto* found =
      std::ranges::find_if(marks, [&](auto mark) { return text.starts_with(mark); });
  return found == marks.end() ? "" : *found;
}

QueryWord::Type operator_named(std::string_view lower) {
  if (lower == "or" || lower == "||" || lower == "|") return QueryWord::kOr;
  if (lower == "and" || lower == "&&") return QueryWord::kAnd;
  return lower == "not" ? QueryWord::kNot : QueryWord::kTerm;
}

void append(QueryValue& value, char c, bool is_wildcard) {
  value.text += c;
  value.glob += is_wildcard ? "*" : literal_glob({&c, 1});
  value.has_wildcard |= is_wildcard;
}

class Splitter {
 public:
  explicit Splitter(std::string_view query) : query_(query) {}

  ParsedQuery split() {
    size_t terms = 0;
    while (at_ < query_.size() && !parsed_.mistake) {
      if (const size_t space = first_of(rest(), kSpaces).size()) {
        at_ += space;
        continue;
      }
      const uint32_t start = at_;
      QueryWord& word = parsed_.words.emplace_back();
      read(word);
      word.end = at_;
      if (word.type == QueryWord::kTerm && ++terms > kMaxQueryWords) {
        parsed_.mistake = {fmt::format("a query may have up to {} words", kMaxQueryWords), start,
                           static_cast<uint32_t>(query_.size())};
      }
    }
    find_lower_case_operators();
    return std::move(parsed_);
  }

 private:
  std::string_view rest() const { return query_.substr(at_); }
  std::string_view typed(const QueryWord& word) const {
    return query_.substr(word.start, word.end - word.start);
  }

  void read(QueryWord& word) {
    // How a JVM and the C++ runtime print an exception. Reports do not hold the preamble.
    static const RE2 kException(R"(\w[\w.$:]*(?:Exception|Error|Throwable|_error|\(\)):(?:\s|$))");
    static const RE2 kPreamble(R"((?:Exception in thread "[^"]*"|Caused by:|what\(\):) +\S)");
    static const RE2 kKeyed(R"([-!]?@?[a-z_]+:[^\s/:])");
    re2::StringPiece ahead(rest().data(), rest().size());
    if (re2::StringPiece after = ahead; !in_pasted_line_ && RE2::Consume(&after, kPreamble)) {
      at_ += after.data() - ahead.data() - 1;
      while ((query_[at_] & 0xC0) == 0x80) --at_;
      in_pasted_line_ = true;
    } else if (re2::StringPiece copy = ahead; RE2::Consume(&copy, kException)) {
      in_pasted_line_ = true;
    } else if (RE2::Consume(&ahead, kKeyed)) {
      in_pasted_line_ = false;
    }
    has_pasted_line_ |= in_pasted_line_;
    word.follows_pasted_line = has_pasted_line_;
    word.start = word.value_start = at_;
    if (closes_bracket() || (!in_pasted_line_ && rest()[0] == ')' && open_in_text_ == 0)) {
      word.type = QueryWord::kClose;
      depth_ -= depth_ > 0;
      ++at_;
      in_pasted_line_ = false;
    } else if (in_pasted_line_) {
      read_literal(word);
    } else {
      word.negated = rest()[0] == '-' || rest()[0] == '!';
      word.start = word.value_start = at_ += word.negated;
      if (!rest().starts_with('(')) return read_term(word);
      word.type = QueryWord::kOpen;
      ++depth_;
      ++at_;
    }
  }

  // One that matches a bracket within a word, as in "frame:operator()", is text.
  bool closes_bracket() const { return rest()[0] == ')' && open_in_text_ == 0 && depth_ > 0; }
  bool ends_word() const { return !first_of(rest(), kSpaces).empty() || closes_bracket(); }
  void count_bracket(char c) {
    open_in_text_ = std::max(0, open_in_text_ + (c == '(') - (c == ')'));
  }

  // A report holds an exception's type and message apart, without the colon between them.
  void read_literal(QueryWord& word) {
    std::string text;
    for (; at_ < query_.size() && !ends_word(); ++at_) count_bracket((text += query_[at_]).back());
    if (text == "OR" || text == "AND") {
      word.type = operator_named(lower_case(text));
      in_pasted_line_ = false;
    }
    if (text.size() > 1 && text.ends_with(':')) text.pop_back();
    word.value = {text, literal_glob(text)};
  }

  void read_term(QueryWord& word) {
    bool quoted = false;
    bool may_have_key = true;
    bool has_stray_bracket = false;
    word.list.emplace_back();
    while (at_ < query_.size() && (quoted || !ends_word())) {
      const std::string_view text = rest();
      if (const size_t quote = first_of(text, kQuotes).size()) {
        if (quoted && !is_quote_found_) is_quote_found_ = ends_in_key();
        quoted = !quoted;
        at_ += quote;
        if (quoted && !is_quote_found_) open_quote_ = {word.start - word.negated, at_, depth_};
        continue;
      }
      const std::string_view separator = quoted ? "" : first_of(text, kSeparators);
      // "rocksdb::DB" is free text, and "frame:::f" has a key.
      if (!separator.empty() && std::exchange(may_have_key, false) && !word.value.text.empty() &&
          (!text.starts_with("::") || text.starts_with(":::"))) {
        for (const char c : separator) append(word.whole, c, false);
        word.key = lower_case(std::exchange(word.value, {}).text);
        word.list = {{}};
        word.separator = separator;
        word.value_start = at_ += separator.size();
        continue;
      }
      const bool escaped = text.size() > 1 && text[0] == '\\';
      at_ += 1 + escaped;
      has_stray_bracket = !quoted && text[0] == ')' && open_in_text_ == 0;
      if (!quoted) count_bracket(text[0]);
      for (QueryValue* value : {&word.value, &word.whole})
        append(*value, text[escaped], text[0] == '*');
      if (!quoted && text[0] == ',' && open_in_text_ == 0) {
        word.list.emplace_back();
      } else {
        append(word.list.back(), text[escaped], text[0] == '*');
      }
    }
    if (word.list.size() == 1) word.list.clear();
    word.end = at_;
    const uint32_t start = word.start - word.negated;
    const std::string text(query_.substr(start, at_ - start));
    if (quoted) {
      find_places_for_quote();
    } else if (has_stray_bracket && !word.key.empty() && !word.value.has_wildcard) {
      parsed_.mistake = {fmt::format("'{}' closes a bracket that is not open", text), at_ - 1, at_};
    } else if (std::ranges::none_of(text, [](char c) { return c >= 'a' && c <= 'z'; })) {
      word.type = operator_named(lower_case(text));
    }
  }

  // Then the quote at hand was meant to open that key's value: `title:"a b thread:"c d"`.
  bool ends_in_key() const {
    static const RE2 kKeyAtEnd(R"(\s[-!(]*@?[\w.-]+[:=]$)");
    return RE2::PartialMatch({query_.data() + open_quote_.inside, at_ - open_quote_.inside},
                             kKeyAtEnd);
  }

  // Before each later term, and at the end. The brackets that were open close after it.
  void find_places_for_quote() {
    static const RE2 kValue(
        R"((?s)(.*?)(?:\s+(?:(?:OR|AND|NOT)\s|[-!(]*@?[\w.-]+[:=][^\s/:])|\s*$))");
    constexpr size_t kMostPlaces = 8;
    const auto [start, inside, depth] = open_quote_;
    re2::StringPiece ahead(query_.data() + inside, query_.size() - inside);
    re2::StringPiece value;
    while (parsed_.missing_quote.size() < kMostPlaces && RE2::Consume(&ahead, kValue, &value)) {
      auto end = static_cast<uint32_t>(value.end() - query_.data());
      for (int open = depth; open > 0 && query_[end - 1] == ')'; --open) --end;
      const std::string text(query_.substr(start, end - start));
      parsed_.missing_quote.push_back({fmt::format("'{}' lacks its closing quote", text), start,
                                       end, end > inside ? text + '"' : ""});
      if (end == inside || value.end() >= trimmed(query_).end()) break;
    }
    // Text that is not UTF-8 matches nothing.
    parsed_.mistake = parsed_.missing_quote.empty()
                          ? QueryMistake{"a quote is not closed", start, at_}
                          : parsed_.missing_quote[0];
  }

  // "or" is an operator in "service:a or service:b", and text in "out of memory or swap".
  void find_lower_case_operators() {
    std::vector<QueryWord>& words = parsed_.words;
    for (size_t next = words.size(); next-- > 1;) {
      QueryWord& word = words[next - 1];
      const bool before_term = !words[next].key.empty() || words[next].type == QueryWord::kOpen ||
                               words[next].type == QueryWord::kNot;
      // A pasted word has no `whole`.
      if (word.type == QueryWord::kTerm && before_term && !word.negated &&
          !word.whole.text.empty()) {
        word.type = operator_named(lower_case(typed(word)));
      }
    }
  }

  std::string_view query_;
  uint32_t at_ = 0;
  int depth_ = 0;
  int open_in_text_ = 0;
  // Up to the next key, nothing in it is syntax: "Index -1 out of bounds" negates nothing.
  bool in_pasted_line_ = false;
  bool has_pasted_line_ = false;
  // The last quote that opened, or an earlier one if `is_quote_found_` to lack its partner.
  struct {
    uint32_t word_start = 0;
    uint32_t inside = 0;
    int depth = 0;
  } open_quote_;
  bool is_quote_found_ = false;
  ParsedQuery parsed_;
};

}  // namespace

ParsedQuery split_query(std::string_view query) {
  const auto size = static_cast<uint32_t>(query.size());
  if (query.size() > kMaxQueryBytes) {
    return {.mistake = {{fmt::format("a query may have up to {} bytes", kMaxQueryBytes), 0, size}}};
  }
  if (query.find('\0') != query.npos) {
    return {.mistake = {{"a query cannot hold a NUL character", 0, size}}};
  }
  return Splitter(query).split();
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
  bool plain = !text.empty() && text[0] != '-' && text[0] != '!' && text[0] != '(' &&
               text.find_first_of(":=,") == text.npos &&
               operator_named(lower_case(text)) == QueryWord::kTerm;
  int open = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    plain &= (open += (rest[0] == '(') - (rest[0] == ')')) >= 0;
    if (!first_of(rest, kQuotes).empty() || rest[0] == '*' || rest[0] == '\\') typed += '\\';
    plain &= first_of(rest, kSpaces).empty();
    typed += rest[0];
  }
  return plain && open == 0 ? typed : '"' + typed + '"';
}

}  // namespace epitaph
