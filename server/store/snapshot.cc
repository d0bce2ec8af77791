#include "server/store/snapshot.h"

#include <charconv>

#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kIdDigits = 32;

// A Pattern for SQL: the range that an index can serve, and the LIKE that decides.
struct Like {
  explicit Like(const Pattern& pattern) {
    bool fixed = true;
    for (size_t i = 0; i < pattern.glob.size(); ++i) {
      if (pattern.glob[i] == '*') {
        fixed = false;
        if (!ends_open) text += '%';
        ends_open = true;
        continue;
      }
      if (pattern.glob[i] == '\\' && i + 1 < pattern.glob.size()) ++i;
      const char c = pattern.glob[i];
      if (c == '%' || c == '_' || c == '\\') text += '\\';
      text += c;
      ends_open = false;
      if (fixed) from += c;
    }
    from = lower_case(from);
    to = fixed ? from : from + "\U0010FFFF";
  }

  std::string text;
  std::string from;
  std::string to;
  bool ends_open = false;
};

std::string padded(std::string_view prefix, char digit) {
  std::string id(prefix);
  id.resize(kIdDigits, digit);
  return id;
}

}  // namespace

std::string id_bytes(std::string_view id) {
  std::string bytes;
  for (size_t at = 0; at + 2 <= id.size(); at += 2) {
    uint8_t byte = 0;
    std::from_chars(id.data() + at, id.data() + at + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

Snapshot::Snapshot(sql::Connection& sql, ColumnCache* cache) : sql_(sql), cache_(cache) {
  reload_state();
}

void Snapshot::reload_state() {
  sql_.run("SELECT version, generation, next_sequence FROM state", {}, [&](const sql::Row& row) {
    version_ = row.number(0);
    generation_ = row.number(1);
    next_sequence_ = row.number(2);
  });
}

std::span<const Segment> Snapshot::segments() {
  if (tail_) return segments_;
  sql_.run("SELECT number, version, first_us, last_us, reports FROM segments ORDER BY number", {},
           [&](const sql::Row& row) {
             segments_.push_back(
                 {row.number(0), row.number(1), row.number(2), row.number(3), row.number(4)});
           });
  if (cache_) tail_ = cache_->find_tail(version_);
  if (!tail_) {
    tail_ = std::make_shared<EncodedSegment>(
        encode_segment(sql_, next_sequence_ / kSegmentRows, version_));
    if (cache_ && !sql_.spoiled()) cache_->keep_tail(tail_);
  }
  if (tail_->segment.reports > 0) segments_.push_back(tail_->segment);
  return segments_;
}

ColumnBytes Snapshot::column_bytes(const Segment& segment, Field field) {
  if (segment.number == tail_->segment.number) {
    const auto found = tail_->columns.find(field);
    return decode_column(field, found == tail_->columns.end() ? std::string_view() : found->second);
  }
  ColumnBytes bytes = cache_ ? cache_->find(segment, field) : nullptr;
  if (bytes) return bytes;
  bytes = decode_column(field, {});
  sql_.run("SELECT data FROM segment_columns WHERE segment = ?1 AND field = ?2",
           {segment.number, field},
           [&](const sql::Row& row) { bytes = decode_column(field, row.bytes(0)); });
  if (cache_ && !sql_.spoiled()) cache_->keep(segment, field, bytes);
  return bytes;
}

Column<uint32_t> Snapshot::column(const Segment& segment, Field field) {
  return Column<uint32_t>(column_bytes(segment, field));
}

Column<int64_t> Snapshot::times(const Segment& segment) {
  return Column<int64_t>(column_bytes(segment, Field::kTime));
}

std::optional<ReportRecord> Snapshot::report(int64_t sequence) {
  std::optional<ReportRecord> found;
  sql_.run(
      "SELECT id, time_us, weight, group_number, stored, terms FROM reports WHERE sequence = ?1",
      {sequence}, [&](const sql::Row& row) {
        found = {sequence,
                 "",
                 row.number(1),
                 static_cast<uint32_t>(row.number(2)),
                 static_cast<uint32_t>(row.number(3)),
                 row.number(4) != 0};
        for (const unsigned char byte : row.bytes(0)) {
          found->id += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
        }
        const std::string_view terms = row.bytes(5);
        found->terms.resize(terms.size() / sizeof(Term));
        terms.copy(reinterpret_cast<char*>(found->terms.data()),
                   found->terms.size() * sizeof(Term));
      });
  return found;
}

std::vector<int64_t> Snapshot::reports_with_prefix(std::string_view prefix, int64_t limit) {
  std::vector<int64_t> sequences;
  if (prefix.size() > kIdDigits) return sequences;
  sql_.run(
      "SELECT sequence FROM reports WHERE id >= ?1 AND id <= ?2 ORDER BY id LIMIT ?3",
      {sql::Bytes{id_bytes(padded(prefix, '0'))}, sql::Bytes{id_bytes(padded(prefix, 'f'))}, limit},
      [&](const sql::Row& row) { sequences.push_back(row.number(0)); });
  return sequences;
}

std::optional<std::string> Snapshot::body(int64_t sequence) {
  return sql_.bytes("SELECT data FROM bodies WHERE sequence = ?1", {sequence});
}

std::optional<GroupRecord> Snapshot::group(uint32_t number) {
  std::optional<GroupRecord> found;
  sql_.run(
      "SELECT id, title, signature, captured, state, state_time_us, resolved_in, known_releases, "
      "total, first_us, last_us FROM crash_groups WHERE number = ?1",
      {number}, [&](const sql::Row& row) {
        found = {number,
                 row.text(0),
                 row.text(1),
                 row.text(2),
                 row.number(3) != 0,
                 static_cast<GroupState>(row.number(4)),
                 row.number(5),
                 row.text(6),
                 static_cast<uint32_t>(row.number(7)),
                 static_cast<uint64_t>(row.number(8)),
                 row.number(9),
                 row.number(10)};
      });
  return found;
}

std::vector<uint32_t> Snapshot::groups_with_prefix(std::string_view prefix) {
  return numbers("SELECT number FROM crash_groups WHERE id >= ?1 AND id < ?2 ORDER BY id",
                 {prefix, std::string(prefix) + 'g'});
}

std::vector<uint32_t> Snapshot::groups_in_state(GroupState state) {
  return numbers("SELECT number FROM crash_groups WHERE state = ?1", {state});
}

std::vector<uint32_t> Snapshot::groups_with_title(const Pattern& pattern) {
  return numbers("SELECT number FROM crash_groups WHERE title LIKE ?1 ESCAPE '\\'",
                 {Like(pattern).text});
}

uint32_t Snapshot::last_group() {
  return sql_.number("SELECT max(number) FROM crash_groups").value_or(0);
}

std::optional<uint32_t> Snapshot::group_with_signature(uint64_t hash) {
  return sql_.number("SELECT group_number FROM signatures WHERE hash = ?1", {hash});
}

std::string Snapshot::value(Term term) {
  if (term.code == 0) return "";
  return sql_
      .bytes("SELECT value FROM terms WHERE field = ?1 AND code = ?2", {term.field, term.code})
      .value_or("");
}

// Given "value = ?2", SQLite rewrites lower(value) too, and then finds no use for the index.
uint32_t Snapshot::code(Field field, std::string_view value) {
  return sql_
      .number(
          "SELECT code FROM terms WHERE field = ?1 AND lower(value) = ?3 "
          "AND value BETWEEN ?2 AND ?2",
          {field, value, lower_case(value)})
      .value_or(0);
}

uint32_t Snapshot::last_code(Field field) {
  return sql_.number("SELECT max(code) FROM terms WHERE field = ?1", {field}).value_or(0);
}

std::vector<uint32_t> Snapshot::codes_matching(Field field, const Pattern& pattern) {
  const Like like(pattern);
  if (like.from.empty()) {
    return numbers("SELECT code FROM terms WHERE field = ?1 AND value LIKE ?2 ESCAPE '\\'",
                   {field, like.text});
  }
  return numbers(
      "SELECT code FROM terms WHERE field = ?1 AND lower(value) >= ?2 AND lower(value) <= ?3 "
      "AND value LIKE ?4 ESCAPE '\\'",
      {field, like.from, like.to, like.text});
}

std::vector<uint32_t> Snapshot::sets_with(Term member) {
  return numbers("SELECT set_code FROM members WHERE field = ?1 AND code = ?2",
                 {member.field, member.code});
}

std::string Snapshot::custom_rules() { return sql_.bytes("SELECT custom FROM rules").value_or(""); }

std::vector<uint32_t> Snapshot::numbers(std::string_view statement, sql::Values values) {
  std::vector<uint32_t> found;
  sql_.run(statement, values,
           [&](const sql::Row& row) { found.push_back(static_cast<uint32_t>(row.number(0))); });
  return found;
}

}  // namespace epitaph
