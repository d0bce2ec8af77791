#include "server/store/edit.h"

#include <utility>

#include "server/store/rollup.h"

namespace epitaph {
namespace {

constexpr size_t kCachedTerms = 100'000;
constexpr size_t kLongestCachedTerm = 200;
// A writer takes this lock after all others, which are not negative.
constexpr int64_t kTurnLock = -1;

// The clock keeps a number from coming again after a rollback or a restore.
int64_t successor(int64_t version) { return std::max(version + 1, now_us()); }

}  // namespace

Edit::Edit(sql::Connection& sql, ColumnCache& columns, TermCache& terms,
           std::optional<std::set<size_t>> own_shards)
    : Snapshot(sql, &columns),
      terms_(terms),
      own_shards_(std::move(own_shards)),
      has_turn_(!own_shards_) {
  if (terms_.generation != generation_) terms_ = {generation_};
}

bool Edit::take_turn() {
  if (std::exchange(has_turn_, true)) return false;
  sql_.lock(kTurnLock);
  for (auto& [number, change] : groups_) {
    if (change.record) *change.record = group(number).value_or(GroupRecord{number});
  }
  return true;
}

void Edit::require_solitude() {
  if (!own_shards_ || sql_.spoiled()) return;
  must_be_alone_ = true;
  sql_.spoil(failure("the change needs the whole database"));
}

Edit::Interned Edit::intern(Field field, std::string_view value) {
  std::string key(reinterpret_cast<const char*>(&field), sizeof field);
  key += value;
  if (const auto known = terms_.codes.find(key); known != terms_.codes.end()) {
    return {{field, known->second}, false};
  }
  Term term{field, code(field, value)};
  if (term.code == 0 && take_turn()) term.code = code(field, value);
  const bool is_new = term.code == 0;
  if (is_new) {
    uint32_t& last = last_codes_[field];
    term.code = last = (last ? last : last_code(field)) + 1;
    sql_.run("INSERT INTO terms VALUES (?1, ?2, ?3)", {field, term.code, value});
    if (term.code % kBlockTerms == 0) save_term_block(sql_, {field, term.code - 1});
  }
  if (terms_.codes.size() >= kCachedTerms) terms_.codes.clear();
  if (value.size() <= kLongestCachedTerm) {
    terms_.codes.emplace(key, term.code);
    terms_.uncommitted.push_back(std::move(key));
  }
  return {term, is_new};
}

void Edit::add_member(Term member, uint32_t set_code) {
  sql_.run("INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
           {member.field, member.code, set_code});
}

void Edit::add(ReportRecord& record, std::optional<std::string_view> body,
               std::string_view service) {
  if (sql_.spoiled()) return;
  const size_t shard = shard_of_service(service, frontier_.size());
  if (own_shards_ && !own_shards_->contains(shard)) return require_solitude();
  record.sequence = frontier_[shard]++;
  record.stored = body.has_value();
  sql_.run("INSERT INTO reports VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
           {record.sequence, sql::Bytes{id_bytes(record.id)}, record.time_us, record.weight,
            record.group, record.stored, sql::Bytes{pack_terms(record.terms)}});
  if (body) add_body(record.sequence, *body);
  changed_segments_.insert(start_of_segment(record.sequence));
  if (frontier_[shard] % kSegmentRows == 0) filled_shards_.insert(shard);
  count(record);
}

void Edit::change(const ReportRecord& before, const ReportRecord& after) {
  if (before == after) return;
  require_solitude();
  sql_.run(
      "UPDATE reports SET time_us = ?2, weight = ?3, group_number = ?4, stored = ?5, terms = ?6 "
      "WHERE sequence = ?1",
      {before.sequence, after.time_us, after.weight, after.group, after.stored,
       sql::Bytes{pack_terms(after.terms)}});
  if (!after.stored) remove_body(before.sequence);
  changed_segments_.insert(start_of_segment(before.sequence));
  if (before.terms != after.terms) changed_runs_.insert(start_of_run(before.sequence));
  if (before.group != after.group || before.weight != after.weight ||
      before.time_us != after.time_us) {
    uncount(before);
    count(after);
  }
}

void Edit::replace_body(int64_t sequence, std::string_view body) {
  if (own_shards_ && !own_shards_->contains(shard_of(sequence))) require_solitude();
  remove_body(sequence);
  add_body(sequence, body);
}

void Edit::add_body(int64_t sequence, std::string_view body) {
  sql_.run("INSERT INTO bodies VALUES (?1, ?2)", {sequence, sql::Bytes{body}});
  added_body_bytes_[shard_of(sequence)] += std::ssize(body);
}

void Edit::remove_body(int64_t sequence) {
  added_body_bytes_[shard_of(sequence)] -=
      sql_.number("DELETE FROM bodies WHERE sequence = ?1 RETURNING length(data)", {sequence})
          .value_or(0);
}

uint64_t Edit::used_bytes() {
  save_shards();
  return sql_.used_bytes();
}

void Edit::remove(const ReportRecord& record) {
  require_solitude();
  sql_.run("DELETE FROM reports WHERE sequence = ?1", {record.sequence});
  remove_body(record.sequence);
  changed_segments_.insert(start_of_segment(record.sequence));
  uncount(record);
  for (const Term& term : record.terms) {
    if (is_text(term.field)) released_terms_[term.field].insert(term.code);
  }
}

void Edit::count(const ReportRecord& record) {
  GroupChange& change = groups_[record.group];
  change.crashes += record.weight;
  change.gained.include(record.time_us);
}

void Edit::uncount(const ReportRecord& record) {
  groups_[record.group].crashes -= record.weight;
  losses_[record.group].include(record.time_us);
  changed_runs_.insert(start_of_run(record.sequence));
}

GroupRecord& Edit::load_group(uint32_t number) {
  std::optional<GroupRecord>& record = groups_[number].record;
  return record ? *record : record.emplace(group(number).value_or(GroupRecord{number}));
}

GroupRecord& Edit::edit_group(uint32_t number) {
  take_turn();
  groups_[number].edited = true;
  return load_group(number);
}

std::optional<uint32_t> Edit::known_signature(uint64_t hash) {
  const auto found = signatures_.find(hash);
  return found == signatures_.end() ? group_with_signature(hash) : found->second;
}

void Edit::expect_signatures(std::span<const uint64_t> hashes) {
  signatures_ = groups_with_signatures(hashes);
}

GroupRecord& Edit::add_group(GroupRecord group) {
  take_turn();
  group.number = last_group() + 1;
  sql_.run("INSERT INTO crash_groups VALUES (?1, ?2, '', '', 0, 0, 0, '', 0, 0, ?3, 0)",
           {group.number, group.id, INT64_MAX});
  GroupChange& change = groups_[group.number];
  change.edited = true;
  return change.record.emplace(std::move(group));
}

void Edit::merge_group(uint32_t from, uint32_t into) {
  require_solitude();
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
  signatures_.clear();
}

void Edit::set_signature(uint64_t hash, uint32_t group) {
  take_turn();
  signatures_.erase(hash);
  sql_.run(
      "INSERT INTO signatures VALUES (?1, ?2) ON CONFLICT (hash) DO UPDATE SET group_number = ?2",
      {hash, group});
}

void Edit::set_custom_rules(std::string_view rules) {
  sql_.run("UPDATE state SET rules = ?1", {rules});
  next_generation();
}

void Edit::next_generation() {
  require_solitude();
  generation_ = successor(generation_);
  sql_.run("UPDATE state SET generation = ?1", {generation_});
}

void Edit::finish() {
  if (sql_.spoiled()) return;
  if (!released_terms_.empty()) next_generation();
  save_columns();
  save_shards();
  save_groups();
  if (losses_.empty()) return;
  // Without the cache, which must hold nothing that may yet be rolled back.
  Snapshot fresh(sql_, nullptr);
  mend_groups(fresh, losses_);
  for (const auto& [field, codes] : released_terms_) drop_unused_terms(fresh, field, codes);
}

void Edit::save_shards() {
  for (const auto& [shard, bytes] : std::exchange(added_body_bytes_, {})) {
    sql_.run(
        "UPDATE shards SET version = ?2, next_sequence = ?3, body_bytes = body_bytes + ?4 "
        "WHERE number = ?1",
        {shard, versions_[shard], frontier_[shard], bytes});
  }
}

void Edit::save_columns() {
  std::set<size_t> shards;
  for (const int64_t start : changed_segments_) {
    const size_t shard = shard_of(start);
    if (shards.insert(shard).second) versions_[shard] = successor(versions_[shard]);
    added_body_bytes_.try_emplace(shard);
    if (start + kSegmentRows <= frontier_[shard]) save_segment(sql_, start, versions_[shard]);
  }
  // A long change would have each of its steps add up the same run again, so that waits.
  for (const int64_t run : changed_runs_) drop_rollups(sql_, run);
  for (const size_t shard : filled_shards_) {
    for (const int64_t run : runs_to_roll_up(shard)) save_rollups(sql_, run);
  }
}

// In order, and after every lock, so that two writers never wait for each other's rows.
void Edit::save_groups() {
  for (const auto& [number, change] : groups_) {
    if (const auto& group = change.record; group && change.edited) {
      sql_.run(
          "UPDATE crash_groups SET title = ?2, signature = ?3, captured = ?4, state = ?5, "
          "state_time_us = ?6, resolved_in = ?7, known_releases = ?8 WHERE number = ?1",
          {number, group->title, group->signature, group->captured, group->state,
           group->state_time_us, group->resolved_in, group->known_releases});
    }
    if (change.crashes == 0 && change.gained.first_us == INT64_MAX) continue;
    sql_.run(
        "UPDATE crash_groups SET total = total + ?2, "
        "first_us = CASE WHEN first_us < ?3 THEN first_us ELSE ?3 END, "
        "last_us = CASE WHEN last_us > ?4 THEN last_us ELSE ?4 END WHERE number = ?1",
        {number, change.crashes, change.gained.first_us, change.gained.last_us});
  }
}

}  // namespace epitaph
