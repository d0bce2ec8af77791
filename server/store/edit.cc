#include "server/store/edit.h"

#include <utility>

namespace epitaph {
namespace {

constexpr size_t kCachedTerms = 100'000;
constexpr size_t kLongestCachedTerm = 200;

sql::Bytes packed(const std::vector<Term>& terms) {
  return {{reinterpret_cast<const char*>(terms.data()), terms.size() * sizeof(Term)}};
}

void count_into(GroupRecord& group, uint32_t weight, int64_t time_us) {
  group.first_us = group.total ? std::min(group.first_us, time_us) : time_us;
  group.last_us = group.total ? std::max(group.last_us, time_us) : time_us;
  group.total += weight;
}

}  // namespace

Edit::Edit(sql::Connection& sql, ColumnCache& columns, TermCache& terms)
    : Snapshot(sql, &columns), terms_(terms) {
  if (terms_.generation != generation_) terms_ = {generation_};
}

Edit::Interned Edit::intern(Field field, std::string_view value) {
  std::string key(reinterpret_cast<const char*>(&field), sizeof field);
  key += value;
  if (const auto known = terms_.codes.find(key); known != terms_.codes.end()) {
    return {{field, known->second}, false};
  }
  Interned interned{{field, code(field, value)}, false};
  if (interned.term.code == 0) {
    interned = {{field, last_code(field) + 1}, true};
    sql_.run("INSERT INTO terms VALUES (?1, ?2, ?3)", {field, interned.term.code, value});
  }
  if (terms_.codes.size() >= kCachedTerms) terms_.codes.clear();
  if (value.size() <= kLongestCachedTerm) terms_.codes.emplace(std::move(key), interned.term.code);
  return interned;
}

void Edit::add_member(Term member, uint32_t set_code) {
  sql_.run("INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
           {member.field, member.code, set_code});
}

void Edit::add(ReportRecord& record, std::string_view body) {
  record.sequence = next_sequence_++;
  sql_.run("INSERT INTO reports VALUES (?1, ?2, ?3, ?4, ?5, 1, ?6)",
           {record.sequence, sql::Bytes{id_bytes(record.id)}, record.time_us, record.weight,
            record.group, packed(record.terms)});
  add_body(record.sequence, body);
  count(record);
}

void Edit::change(const ReportRecord& before, const ReportRecord& after) {
  if (before == after) return;
  sql_.run(
      "UPDATE reports SET time_us = ?2, weight = ?3, group_number = ?4, stored = ?5, terms = ?6 "
      "WHERE sequence = ?1",
      {before.sequence, after.time_us, after.weight, after.group, after.stored,
       packed(after.terms)});
  if (!after.stored) remove_body(before.sequence);
  changed_segments_.insert(before.sequence / kSegmentRows);
  if (before.group != after.group || before.weight != after.weight ||
      before.time_us != after.time_us) {
    shrunken_groups_.insert(before.group);
    count(after);
  }
}

void Edit::replace_body(int64_t sequence, std::string_view body) {
  remove_body(sequence);
  add_body(sequence, body);
}

void Edit::add_body(int64_t sequence, std::string_view body) {
  sql_.run("INSERT INTO bodies VALUES (?1, ?2)", {sequence, sql::Bytes{body}});
  added_body_bytes_ += std::ssize(body);
}

void Edit::remove_body(int64_t sequence) {
  added_body_bytes_ -=
      sql_.number("DELETE FROM bodies WHERE sequence = ?1 RETURNING length(data)", {sequence})
          .value_or(0);
}

uint64_t Edit::used_bytes() {
  save_state();
  return sql_.used_bytes();
}

void Edit::remove(const ReportRecord& record) {
  sql_.run("DELETE FROM reports WHERE sequence = ?1", {record.sequence});
  remove_body(record.sequence);
  changed_segments_.insert(record.sequence / kSegmentRows);
  shrunken_groups_.insert(record.group);
  for (const Term& term : record.terms) {
    const bool is_text = term.field >= Field::kService &&
                         (term.field < Field::kStack || term.field > Field::kAnnotation);
    if (is_text) released_terms_[term.field].insert(term.code);
  }
}

void Edit::count(const ReportRecord& record) {
  count_into(edit_group(record.group), record.weight, record.time_us);
  changed_segments_.insert(record.sequence / kSegmentRows);
}

GroupRecord& Edit::edit_group(uint32_t number) {
  const auto [entry, is_new] = groups_.try_emplace(number);
  if (is_new) entry->second = group(number).value_or(GroupRecord{number});
  return entry->second;
}

GroupRecord& Edit::add_group(GroupRecord group) {
  group.number = last_group() + 1;
  save_group(group);
  return groups_[group.number] = group;
}

void Edit::merge_group(uint32_t from, uint32_t into) {
  std::vector<int64_t> sequences;
  sql_.run("SELECT sequence FROM reports WHERE group_number = ?1", {from},
           [&](const sql::Row& row) { sequences.push_back(row.number(0)); });
  for (const int64_t sequence : sequences) {
    const ReportRecord before = report(sequence).value_or(ReportRecord{});
    ReportRecord after = before;
    after.group = into;
    change(before, after);
  }
  sql_.run("UPDATE signatures SET group_number = ?2 WHERE group_number = ?1", {from, into});
}

void Edit::set_signature(uint64_t hash, uint32_t group) {
  sql_.run(
      "INSERT INTO signatures VALUES (?1, ?2) ON CONFLICT (hash) DO UPDATE SET group_number = ?2",
      {hash, group});
}

void Edit::set_custom_rules(std::string_view rules) {
  sql_.run("UPDATE rules SET custom = ?1", {rules});
  next_generation();
}

// The clock keeps a number from coming again after a rollback or a restore.
void Edit::next_generation() { generation_ = std::max(generation_ + 1, now_us()); }

void Edit::finish() {
  if (!changed_segments_.empty()) version_ = std::max(version_ + 1, now_us());
  if (!released_terms_.empty()) next_generation();
  save_state();
  for (const int64_t number : changed_segments_) {
    if (number < next_sequence_ / kSegmentRows) save_segment(number);
  }
  if (!shrunken_groups_.empty()) {
    // Without the cache, which must hold nothing that may yet be rolled back.
    Snapshot fresh(sql_, nullptr);
    recount_groups(fresh);
    drop_unused_terms(fresh);
  }
  for (const auto& [number, group] : groups_) {
    if (group.total > 0) {
      save_group(group);
    } else {
      sql_.run("DELETE FROM crash_groups WHERE number = ?1", {number});
      sql_.run("DELETE FROM signatures WHERE group_number = ?1", {number});
    }
  }
}

void Edit::save_state() {
  sql_.run(
      "UPDATE state SET version = ?1, generation = ?2, next_sequence = ?3, "
      "body_bytes = body_bytes + ?4",
      {version_, generation_, next_sequence_, std::exchange(added_body_bytes_, 0)});
}

void Edit::save_group(const GroupRecord& group) {
  sql_.run(
      "INSERT INTO crash_groups VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) "
      "ON CONFLICT (number) DO UPDATE SET title = ?3, signature = ?4, captured = ?5, state = ?6, "
      "state_time_us = ?7, resolved_in = ?8, known_releases = ?9, total = ?10, first_us = ?11, "
      "last_us = ?12",
      {group.number, group.id, group.title, group.signature, group.captured, group.state,
       group.state_time_us, group.resolved_in, group.known_releases, group.total, group.first_us,
       group.last_us});
}

void Edit::save_segment(int64_t number) {
  const auto [segment, columns] = encode_segment(sql_, number, version_);
  sql_.run("DELETE FROM segments WHERE number = ?1", {number});
  sql_.run("DELETE FROM segment_columns WHERE segment = ?1", {number});
  if (segment.reports == 0) return;
  sql_.run("INSERT INTO segments VALUES (?1, ?2, ?3, ?4, ?5)",
           {number, segment.version, segment.first_us, segment.last_us, segment.reports});
  for (const auto& [field, data] : columns) {
    sql_.run("INSERT INTO segment_columns VALUES (?1, ?2, ?3)", {number, field, sql::Bytes{data}});
  }
}

void Edit::recount_groups(Snapshot& fresh) {
  std::vector<GroupRecord*> by_number(*shrunken_groups_.rbegin() + size_t{1});
  for (const uint32_t number : shrunken_groups_) {
    by_number[number] = &edit_group(number);
    by_number[number]->total = 0;
  }
  for (const Segment& segment : fresh.segments()) {
    const auto groups = fresh.column(segment, Field::kGroup);
    const auto weights = fresh.column(segment, Field::kWeight);
    const auto times = fresh.times(segment);
    for (uint32_t row = 0; row < kSegmentRows; ++row) {
      GroupRecord* group = groups[row] < by_number.size() ? by_number[groups[row]] : nullptr;
      if (group) count_into(*group, weights[row], times[row]);
    }
  }
}

void Edit::drop_unused_terms(Snapshot& fresh) {
  for (const auto& [field, codes] : released_terms_) {
    std::vector<uint8_t> used(*codes.rbegin() + size_t{1});
    for (const Segment& segment : fresh.segments()) {
      const auto column = fresh.column(segment, field);
      for (uint32_t row = 0; row < kSegmentRows; ++row) {
        if (column[row] < used.size()) used[column[row]] = 1;
      }
    }
    for (const uint32_t code : codes) {
      if (!used[code]) sql_.run("DELETE FROM terms WHERE field = ?1 AND code = ?2", {field, code});
    }
  }
}

}  // namespace epitaph
