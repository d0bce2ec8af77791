// Secrets in SQL, which drivers quote in their exceptions.
#include "schema/redact/extent.h"
#include "schema/redact/rules.h"
#include "schema/text/text.h"

namespace epitaph::redaction {
namespace {

Word word_after(const Source& source, size_t end) {
  return source.word_at(source.skip(end, is_blank));
}

// Past the next account or plugin, which may have quotes.
size_t skip_name(const Source& source, size_t end) {
  return source.skip(source.skip(end, is_blank), std::not_fn(is_blank));
}

bool follows(const Source& source, const Word& word, std::string_view lower) {
  constexpr size_t kReach = 200;
  return lower_case(source.part(word.start - std::min(word.start, kReach), word.start))
             .find(lower) != kNowhere;
}

Finding literal_at(const Source& source, size_t i, NameKind kind = NameKind::kPassword) {
  if (source.skip_quote(i) == i) return {};
  return judged(kind, value_at(source, i, Setting::kWord));
}

// IDENTIFIED [WITH plugin] BY|AS [PASSWORD|VALUES] a
Finding identification(const Source& source, const Word& identified) {
  Word next = word_after(source, identified.end);
  if (next.is("with") || next.is("via")) next = word_after(source, skip_name(source, next.end));
  const bool is_by = next.is("by");
  if (!is_by && !next.is("as") && !next.is("using")) return {};
  next = word_after(source, next.end);
  if (next.is("values") || next.is("password")) next = word_after(source, next.end);
  // Not "the entity identified by 'id'".
  const bool in_capitals = is_upper(identified.text[1]);
  if (!in_capitals && !follows(source, identified, "create user ") &&
      !follows(source, identified, "alter user ") && !follows(source, identified, "grant ")) {
    return {};
  }
  if (next.text.empty()) return literal_at(source, next.start);
  // Oracle's has no quotes.
  if (!is_by || next.is("random")) return {};
  return judged(NameKind::kPassword, value_at(source, next.start, Setting::kWord));
}

}  // namespace

Finding sql_login(const Source& source, const Word& word) {
  if (word.is("identified")) return identification(source, word);
  if (word.is("replace") && follows(source, word, "identified "))
    return literal_at(source, source.skip(word.end, is_blank));
  // SET PASSWORD FOR account = 'a'
  if (!word.is("password") || !word_after(source, word.end).is("for")) return {};
  const size_t sign = source.skip(skip_name(source, word_after(source, word.end).end), is_blank);
  return source.at(sign) == '=' ? literal_at(source, source.skip(sign + 1, is_blank)) : Finding();
}

Finding sql_column(const Source& source, const Word& word) {
  const auto in_columns = [](char c) { return in_name(c) || is_blank(c) || is_one_of(c, ",`\""); };
  if (!is_one_of(source.at(source.skip_back(word.start, is_blank) - 1), "(,`\"")) return {};
  const size_t close = source.skip(word.end, in_columns);
  if (source.at(close) != ')') return {};
  const Word values = word_after(source, close + 1);
  const size_t row = source.skip(values.end, is_blank);
  if (!values.is("values") || source.at(row) != '(') return {};
  const NameKind kind = kind_of(word.text, false);
  if (kind == NameKind::kPlain) return {};

  size_t i = row;
  const auto before = source.part(source.skip_back(word.start, in_columns), word.start);
  for (auto left = std::ranges::count(before, ','); left > 0; --left) {
    i = source.skip(i + 1, is_blank);
    if (source.skip_quote(i) > i) i = source.closing_quote(i);
    i = source.skip(i, [](char c) { return c != ',' && c != '('; });
    if (source.at(i) == '(') i = std::min(source.closing_bracket(i), source.size()) + 1;
  }
  Finding finding = literal_at(source, source.skip(i + 1, is_blank), kind);
  // A rule has one finding, so that takes in any further rows.
  if (const size_t row_end = source.closing_bracket(row);
      !finding.value.empty() && row_end != kNowhere && source.at(row_end + 1) == ',') {
    const std::string_view rest = source.part(row_end, source.find(Stop::kLineEnd, row_end));
    finding.value = {finding.value.begin(), std::max(finding.value.end(), rest.end())};
  }
  return finding;
}

}  // namespace epitaph::redaction
