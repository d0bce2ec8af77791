#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "server/store/reader.h"

namespace epitaph {

// A write transaction. It keeps the totals in step with the reports, and removes the groups that it
// leaves empty. Other processes may write at the same time. What it hands out cannot be removed by
// them before it ends, and if two add the same report or group, the Store runs one of them again.
// Counts do not show its own changes.
class Writer : public Reader {
 public:
  using Reader::Reader;

  // Like generation(), which then stays the same until this ends.
  int64_t hold_generation();
  void set_custom_rules(std::string_view rules);

  // The number of each of these ids that is stored.
  std::map<std::string, int64_t> find_reports(const std::vector<std::string>& ids);
  // Those that exist, with their annotations. No other writer can change them until this ends,
  // and the totals include them from now on.
  std::vector<ReportRecord> hold_reports(const std::vector<int64_t>& numbers);
  // Gives each its number. One without a body has expired.
  void add_reports(std::span<NewReport* const> reports);
  // `before` is held. An empty body leaves the stored one.
  void update_report(const ReportRecord& before, const NewReport& after);
  // Each returns how many it changed.
  size_t expire_reports(const std::vector<int64_t>& numbers);
  size_t remove_reports(const std::vector<int64_t>& numbers);

  // Looks them up in one go, so that group_with_signature() need not.
  void load_signatures(const std::vector<uint64_t>& hashes);
  // Each result lives as long as this does, and is kept up to date. Null if there is none.
  const GroupRecord* group_with_signature(uint64_t hash);
  // For a group that this has merged into another, that one.
  const GroupRecord* group(const std::string& id);
  // It must get a report.
  const GroupRecord& add_group(GroupRecord group);
  // Does nothing if the signature has a group.
  void add_signature(uint64_t hash, const std::string& group);
  void rename_group(const GroupRecord& named);
  void set_group_state(const GroupRecord& changed);
  // Each changes nothing else of the group, which must have come from this.
  void set_group_owner(const std::string& id, const std::string& owner);
  void set_group_ticket(const std::string& id, const std::string& ticket);
  // Gives the note its id and its time.
  NoteRecord add_note(const std::string& group, std::string author, std::string text);
  // False if the group has no such note.
  bool remove_note(const std::string& group, std::string_view id);
  // False if its state is no longer the one that was read, as when another writer came first.
  bool mark_regressed(const std::string& id);
  // Moves every report and signature.
  void merge_group(const std::string& from, const std::string& into);

  // The error says why the piece does not fit the upload.
  Result<> add_debug_piece(std::string_view upload, uint32_t piece, std::string_view data);
  void drop_upload(std::string_view upload);
  // Takes the upload as the file for its build. False if one that says no less is there already.
  bool add_debug_file(const DebugFileRecord& file);
  void remove_debug_file(std::string_view build_id);
  void mark_debug_files_used(const std::set<std::string>& build_ids);

  // Takes the latest of each handler, unless a later one is stored.
  void record_heartbeats(std::span<const Heartbeat* const> heartbeats);
  // Some thousands of rows at most.
  void drop_outdated_coverage(int64_t now_us);

  // For the Store: writes what was put off.
  void finish();

 private:
  using TotalsKey = std::tuple<std::string, std::string, std::string>;  // key, group and value

  // The id itself, unless this has merged its group into another.
  const std::string& current(const std::string& group) const;
  void next_generation();
  void add_details(std::span<const NewReport* const> reports);
  void add_to_total(std::string_view key, const std::string& group, std::string value,
                    int64_t amount);
  void tally(const ReportRecord& record, int sign);
  void save_totals();
  void hold_in_steps(const std::vector<int64_t>& numbers,
                     const std::function<void(const ReportRecord&)>& visit);
  void tally_waiting_reports();
  void move_reports(const std::string& from, const std::string& into);
  void note_move(const std::string& from, const std::string& into, int64_t reports);
  void hand_over(const GroupRecord& from, const GroupRecord& into);
  void clear_up_group(const std::string& id);

  bool is_tally_due_ = false;
  std::map<std::string, GroupRecord> groups_;
  std::map<uint64_t, std::string> signatures_;  // empty for one that has no group
  std::map<std::string, std::string> merged_;
  absl::flat_hash_map<TotalsKey, int64_t> changed_totals_;
  // For each group that has lost reports: how many went to which group.
  std::map<std::string, std::map<std::string, int64_t>> departures_;
};

}  // namespace epitaph
