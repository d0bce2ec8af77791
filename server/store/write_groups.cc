// Groups, their signatures, and the rules that make them.
#include <fmt/format.h>

#include <algorithm>

#include "server/store/tables.h"
#include "server/store/writer.h"

namespace epitaph {

using sql::Row;

int64_t Writer::hold_generation() {
  return sql_.number("SELECT generation FROM state {|FOR SHARE}").value_or(0);
}

// The clock keeps a number from coming again after a rollback or a restore.
void Writer::next_generation() {
  sql_.run({"UPDATE state SET generation = {max|greatest}(generation + 1, ?)", now_us()});
}

void Writer::set_custom_rules(std::string_view rules) {
  sql_.run({"UPDATE state SET rules = ?", rules});
  next_generation();
}

void Writer::load_signatures(const std::vector<uint64_t>& hashes) {
  std::vector<uint64_t> unknown;
  for (const uint64_t hash : hashes) {
    if (signatures_.try_emplace(hash).second) unknown.push_back(hash);
  }
  static const std::string query = fmt::format(
      "SELECT {}, s.hash FROM signatures s JOIN crash_groups g ON g.id = s.group_id "
      "WHERE s.hash IN (?) {{|FOR KEY SHARE OF g}}",
      tables::kGroupColumns);
  sql_.run_for_list(query, unknown, [&](const Row& row) {
    groups_.try_emplace(signatures_[row.number(tables::kGroupColumnCount)] = row.text(0),
                        tables::read_group(row));
  });
}

const GroupRecord* Writer::group_with_signature(uint64_t hash) {
  load_signatures({hash});
  const std::string& id = signatures_[hash];
  return id.empty() ? nullptr : group(id);
}

const std::string& Writer::current(const std::string& group) const {
  const auto merged = merged_.find(group);
  return merged == merged_.end() ? group : current(merged->second);
}

const GroupRecord* Writer::group(const std::string& id) {
  if (merged_.contains(id)) return group(current(id));
  if (!groups_.contains(id)) {
    sql_.run({"SELECT ? FROM crash_groups g WHERE id = ? {|FOR KEY SHARE}",
              sql::Statement(tables::kGroupColumns), id},
             [&](const Row& row) { groups_[id] = tables::read_group(row); });
  }
  const auto found = groups_.find(id);
  return found == groups_.end() ? nullptr : &found->second;
}

const GroupRecord& Writer::add_group(GroupRecord group) {
  sql_.run({"INSERT INTO crash_groups VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", group.id, group.title,
            group.signature, group.captured, name_of(group.state), group.state_time_us,
            group.resolved_in, group.ignored_until_us, group.owner, group.ticket});
  sql_.run({"DELETE FROM group_moves WHERE id = ?", group.id});
  GroupRecord& kept = groups_[group.id];
  return kept = std::move(group);
}

void Writer::add_signature(uint64_t hash, const std::string& group) {
  if (group_with_signature(hash)) return;
  sql_.run({"INSERT INTO signatures VALUES (?, ?)", hash, group});
  signatures_[hash] = group;
}

void Writer::rename_group(const GroupRecord& named) {
  sql_.run({"UPDATE crash_groups SET title = ?, signature = ?, captured = ? WHERE id = ?",
            named.title, named.signature, named.captured, named.id});
  groups_[named.id] = named;
}

void Writer::set_group_state(const GroupRecord& changed) {
  sql_.run(
      {"UPDATE crash_groups SET state = ?, state_time_us = ?, resolved_in = ?, "
       "ignored_until_us = ? WHERE id = ?",
       name_of(changed.state), changed.state_time_us, changed.resolved_in, changed.ignored_until_us,
       changed.id});
  groups_[changed.id] = changed;
}

bool Writer::mark_regressed(const std::string& id) {
  GroupRecord& group = groups_.at(id);
  const auto changed =
      sql_.number({"UPDATE crash_groups SET state = 'regressed', state_time_us = ? "
                   "WHERE id = ? AND state = ? AND state_time_us = ? RETURNING state_time_us",
                   now_us(), id, name_of(group.state), group.state_time_us});
  group.state = GroupState::kRegressed;
  return changed.has_value();
}

void Writer::merge_group(const std::string& from, const std::string& into) {
  sql_.run({"SELECT 1 FROM crash_groups WHERE id = ? {|FOR UPDATE}", from});
  move_reports(from, into);
  sql_.run({"UPDATE signatures SET group_id = ? WHERE group_id = ?", into, from});
  merged_[from] = into;
  departures_[from].try_emplace(into);
}

void Writer::move_reports(const std::string& from, const std::string& into) {
  const std::vector<int64_t> numbers = report_numbers(Filter::groups({from}));
  hold_in_steps(numbers, [&](ReportRecord record) {
    if (record.group != from) return;
    tally(record, -1);
    record.group = into;
    tally(record, 1);
  });
  sql_.run({"UPDATE reports SET group_id = ? WHERE group_id = ?", into, from});
  note_move(from, into, std::ssize(numbers));
}

void Writer::note_move(const std::string& from, const std::string& into, int64_t reports) {
  sql_.run(
      {"INSERT INTO group_moves VALUES (?, ?, ?) ON CONFLICT (id, new_id) "
       "DO UPDATE SET reports = group_moves.reports + excluded.reports",
       from, into, reports});
}

// Expired reports cannot be grouped anew, so they follow the last whole ones to leave.
void Writer::clear_up_group(const std::string& id) {
  const std::map<std::string, int64_t>& moves = departures_[id];
  for (const auto& [into, reports] : moves) note_move(id, into, reports);
  const Filter staying = Filter::groups({id}) && (moves.empty() ? Filter() : Filter::has_body());
  if (first_report(staying, Order::kNewest)) return;
  // This waits for the writers that are adding to the group.
  sql_.run({"SELECT 1 FROM crash_groups WHERE id = ? {|FOR UPDATE}", id});
  if (first_report(staying, Order::kNewest)) return;
  if (!moves.empty()) {
    const auto most = std::ranges::max_element(moves, {}, [](auto& move) { return move.second; });
    const GroupRecord* into = group(most->first);
    if (!into) return;
    move_reports(id, into->id);
    // Another writer may have changed the group since this one read it.
    hand_over(groups({id})[id], *into);
  }
  sql_.run({"DELETE FROM notes WHERE group_id = ?", id});
  sql_.run({"DELETE FROM signatures WHERE group_id = ?", id});
  sql_.run({"DELETE FROM crash_groups WHERE id = ?", id});
  groups_.erase(id);
}

void Writer::finish() {
  for (const auto& [id, moves] : departures_) clear_up_group(id);
  if (is_tally_due_) tally_waiting_reports();
  save_totals();
}

}  // namespace epitaph
