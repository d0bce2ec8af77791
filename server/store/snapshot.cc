#include "server/store/snapshot.h"

#include <charconv>

#include "schema/text/text.h"
#include "server/store/rollup.h"

namespace epitaph {
namespace {

constexpr size_t kIdDigits = 32;

std::string padded(std::string_view prefix, char digit) {
  std::string id(prefix);
  id.resize(kIdDigits, digit);
  return id;
}

std::string id_digits(std::string_view bytes) {
  std::string id;
  for (const unsigned char byte : bytes) {
    id += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  }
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
  sql_.run("SELECT generation, version, next_sequence FROM state, shards ORDER BY number", {},
           [&](const sql::Row& row) {
             generation_ = row.number(0);
             versions_.push_back(row.number(1));
             frontier_.push_back(row.number(2));
           });
  if (frontier_.empty()) sql_.spoil(failure("the database is damaged: it has no shards"));
}

int64_t Snapshot::longest_shard() const {
  int64_t longest = 0;
  for (const int64_t end : frontier_)
    longest = std::max(longest, end - start_of_shard(shard_of(end)));
  return longest;
}

std::vector<int64_t> Snapshot::runs_to_roll_up(size_t shard) {
  std::vector<int64_t> runs;
  for (int64_t run = start_of_shard(shard); run + kRunRows <= frontier_[shard]; run += kRunRows) {
    if (!has_rollups(sql_, run)) runs.push_back(run);
  }
  return runs;
}

std::span<const Segment> Snapshot::segments() {
  if (segments_) return *segments_;
  std::vector<Segment>& segments = segments_.emplace();
  sql_.run("SELECT sequence, version, first_us, last_us, reports FROM segments", {},
           [&](const sql::Row& row) {
             segments.push_back(
                 {row.number(0), row.number(1), row.number(2), row.number(3), row.number(4)});
           });
  for (size_t shard = 0; shard < frontier_.size(); ++shard) {
    const int64_t start = start_of_segment(frontier_[shard]);
    if (start == frontier_[shard]) continue;
    auto tail = cache_ ? cache_->find_tail(shard, versions_[shard]) : nullptr;
    if (!tail) {
      tail = std::make_shared<EncodedSegment>(encode_segment(sql_, start, versions_[shard]));
      if (cache_ && !sql_.spoiled()) cache_->keep_tail(shard, tail);
    }
    if (tail->segment.reports > 0) segments.push_back(tail->segment);
    tails_[start] = std::move(tail);
  }
  std::ranges::sort(segments, {}, &Segment::start);
  return segments;
}

std::vector<Segment> Snapshot::segments_newest_first() {
  std::vector<Segment> sorted(segments().begin(), segments().end());
  std::ranges::sort(sorted, std::greater(), &Segment::last_us);
  return sorted;
}

ColumnBytes Snapshot::column_bytes(const Segment& segment, Field field) {
  ColumnBytes bytes = cache_ ? cache_->find(segment, field) : nullptr;
  if (bytes) return bytes;
  if (const auto tail = tails_.find(segment.start); tail != tails_.end()) {
    const auto& columns = tail->second->columns;
    const auto found = columns.find(field);
    bytes = decode_column(found == columns.end() ? std::string_view() : found->second);
  } else {
    bytes = load_column(sql_, segment.start, field);
  }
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
  std::vector<ReportRecord> found = reports(sequence, sequence + 1);
  if (found.empty()) return std::nullopt;
  return std::move(found[0]);
}

std::vector<ReportRecord> Snapshot::reports(int64_t first, int64_t end) {
  std::vector<ReportRecord> found;
  sql_.run(
      "SELECT sequence, id, time_us, weight, group_number, stored, terms FROM reports "
      "WHERE sequence >= ?1 AND sequence < ?2 ORDER BY sequence",
      {first, end}, [&](const sql::Row& row) {
        found.push_back({row.number(0), id_digits(row.bytes(1)), row.number(2),
                         static_cast<uint32_t>(row.number(3)), static_cast<uint32_t>(row.number(4)),
                         row.number(5) != 0, unpack_terms(row.bytes(6))});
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

std::map<std::string, int64_t> Snapshot::reports_with_ids(std::span<const std::string_view> ids) {
  std::vector<std::string> packed;
  packed.reserve(ids.size());
  std::vector<sql::Value> list;
  for (const std::string_view id : ids)
    list.emplace_back(sql::Bytes{packed.emplace_back(id_bytes(id))});
  std::map<std::string, int64_t> found;
  sql_.run_for_list("SELECT id, sequence FROM reports WHERE id IN", list,
                    [&](const sql::Row& row) { found[id_digits(row.bytes(0))] = row.number(1); });
  return found;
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
  return sql_.numbers("SELECT number FROM crash_groups WHERE id >= ?1 AND id < ?2 ORDER BY id",
                      {prefix, std::string(prefix) + 'g'});
}

std::vector<uint32_t> Snapshot::groups_in_state(GroupState state) {
  return sql_.numbers("SELECT number FROM crash_groups WHERE state = ?1", {state});
}

std::vector<uint32_t> Snapshot::groups_with_title(const Pattern& pattern) {
  return titles_matching(sql_, pattern);
}

uint32_t Snapshot::last_group() {
  return sql_.number("SELECT max(number) FROM crash_groups").value_or(0);
}

std::optional<uint32_t> Snapshot::group_with_signature(uint64_t hash) {
  return sql_.number("SELECT group_number FROM signatures WHERE hash = ?1", {hash});
}

std::map<uint64_t, uint32_t> Snapshot::groups_with_signatures(std::span<const uint64_t> hashes) {
  std::map<uint64_t, uint32_t> found;
  sql_.run_for_list("SELECT hash, group_number FROM signatures WHERE hash IN",
                    std::vector<sql::Value>(hashes.begin(), hashes.end()),
                    [&](const sql::Row& row) { found[row.number(0)] = row.number(1); });
  return found;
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
  return terms_matching(sql_, field, pattern);
}

std::vector<uint32_t> Snapshot::sets_with(Term member) {
  return sql_.numbers("SELECT set_code FROM members WHERE field = ?1 AND code = ?2",
                      {member.field, member.code});
}

std::string Snapshot::custom_rules() { return sql_.bytes("SELECT rules FROM state").value_or(""); }

}  // namespace epitaph
