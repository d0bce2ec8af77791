#include "server/store/patterns.h"

#include <cstring>

#include "schema/text/text.h"

namespace epitaph {
namespace {

// A Pattern for SQL.
struct Like {
  explicit Like(const Pattern& pattern) {
    for (size_t i = 0; i < pattern.glob.size(); ++i) {
      if (pattern.glob[i] == '*') {
        if (text.empty() || !pieces.back().empty()) text += '%';
        pieces.emplace_back();
        continue;
      }
      if (pattern.glob[i] == '\\' && i + 1 < pattern.glob.size()) ++i;
      const char c = pattern.glob[i];
      if (c == '%' || c == '_' || c == '\\') text += '\\';
      text += c;
      pieces.back() += c;
    }
    for (std::string& piece : pieces) piece = lower_case(piece);
  }

  std::string text;
  std::vector<std::string> pieces{1};  // what lies between the wildcards, in lower case
};

// The ranges of codes, [first, end), that are left when blocks without the text are ruled out. The
// block of the last code is never ruled out, as it may have gained terms since it was saved.
std::vector<std::pair<int64_t, int64_t>> ranges_to_search(sql::Connection& sql, Field field,
                                                          const std::string& text) {
  std::vector<std::pair<int64_t, int64_t>> ranges;
  int64_t from = 0;
  sql.run(
      "SELECT first_code, data FROM term_blocks WHERE field = ?1 "
      "AND first_code <= (SELECT max(code) FROM terms WHERE field = ?1) - ?2 ORDER BY first_code",
      {field, kBlockTerms}, [&](const sql::Row& row) {
        const std::string_view block = row.bytes(1);
        if (memmem(block.data(), block.size(), text.data(), text.size())) return;
        if (from < row.number(0)) ranges.emplace_back(from, row.number(0));
        from = row.number(0) + kBlockTerms;
      });
  ranges.emplace_back(from, INT64_MAX);
  return ranges;
}

}  // namespace

std::vector<uint32_t> terms_matching(sql::Connection& sql, Field field, const Pattern& pattern) {
  const Like like(pattern);
  if (const std::string& start = like.pieces[0]; !start.empty()) {
    return sql.numbers(
        "SELECT code FROM terms WHERE field = ?1 AND lower(value) >= ?2 AND lower(value) <= ?3 "
        "AND value LIKE ?4 ESCAPE '\\'",
        {field, start, like.pieces.size() == 1 ? start : start + "\U0010FFFF", like.text});
  }
  std::vector<uint32_t> codes;
  const std::string longest = std::ranges::max(like.pieces, {}, &std::string::size);
  for (const auto& [first, end] : ranges_to_search(sql, field, longest)) {
    const auto found = sql.numbers(
        "SELECT code FROM terms WHERE field = ?1 AND code >= ?2 AND code < ?3 "
        "AND value LIKE ?4 ESCAPE '\\'",
        {field, first, end, like.text});
    codes.insert(codes.end(), found.begin(), found.end());
  }
  return codes;
}

std::vector<uint32_t> titles_matching(sql::Connection& sql, const Pattern& pattern) {
  return sql.numbers("SELECT number FROM crash_groups WHERE title LIKE ?1 ESCAPE '\\'",
                     {Like(pattern).text});
}

void save_term_block(sql::Connection& sql, Term term) {
  const int64_t first = term.code - term.code % kBlockTerms;
  std::string block;
  sql.run("SELECT value FROM terms WHERE field = ?1 AND code >= ?2 AND code < ?3",
          {term.field, first, first + kBlockTerms},
          [&](const sql::Row& row) { block += lower_case(row.bytes(0)) + '\0'; });
  sql.run(
      "INSERT INTO term_blocks VALUES (?1, ?2, ?3) "
      "ON CONFLICT (field, first_code) DO UPDATE SET data = ?3",
      {term.field, first, sql::Bytes{block}});
}

}  // namespace epitaph
