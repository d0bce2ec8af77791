#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "server/store/leftovers.h"
#include "server/store/snapshot.h"

namespace epitaph {

// What the writer remembers from one transaction to the next.
struct TermCache {
  int64_t generation = 0;
  std::unordered_map<std::string, uint32_t> codes;
  std::vector<std::string> uncommitted;  // the keys that a rollback takes back
};

// A write transaction. It keeps the groups' counts, the columns and the roll-ups in step with the
// reports, and removes the groups and terms that no report has any longer. Look-ups see its
// changes, but for a group's. Columns do not: they show the moment of the first call of segments(),
// which must come before any change.
//
// It is either alone, or beside the writers of other shards. Beside them it may only add: to its
// own shards at any time, and to the tables that all shards share once it has taken its turn. Any
// other change spoils it, and Store starts it again alone.
class Edit : public Snapshot {
 public:
  // `own_shards` is absent for a writer that is alone.
  Edit(sql::Connection& sql, ColumnCache& columns, TermCache& terms,
       std::optional<std::set<size_t>> own_shards);

  // Waits until no other writer can change terms, signatures or the states of groups, from now to
  // the end. True if one could until now, so that what was read of them must be read again.
  bool take_turn();

  struct Interned {
    Term term;
    bool is_new;
  };
  Interned intern(Field field, std::string_view value);
  // For a set that is new.
  void add_member(Term member, uint32_t set_code);

  // Gives the record its sequence number, in the service's shard.
  void add(ReportRecord& record, std::optional<std::string_view> body,
           std::string_view service = {});
  // The body goes if `after` is not stored.
  void change(const ReportRecord& before, const ReportRecord& after);
  void replace_body(int64_t sequence, std::string_view body);
  void remove(const ReportRecord& record);

  // The result of each lives as long as this does, and is kept up to date but for its counts.
  const GroupRecord& known_group(uint32_t number) { return load_group(number); }
  // Changes to the result are saved at the end.
  GroupRecord& edit_group(uint32_t number);
  // Like group_with_signature(), but without a round trip for those that were expected.
  std::optional<uint32_t> known_signature(uint64_t hash);
  void expect_signatures(std::span<const uint64_t> hashes);
  // Gives it its number. It must get a report.
  GroupRecord& add_group(GroupRecord group);
  // Moves every report and signature. It reads all reports, so it is for rare occasions.
  void merge_group(uint32_t from, uint32_t into);
  void set_signature(uint64_t hash, uint32_t group);

  void set_custom_rules(std::string_view rules);
  // Makes every process forget what it remembers of this database.
  void next_generation();

  // With the changes so far.
  uint64_t used_bytes();

  // For Store: whether it was spoiled by a change that it must be alone for.
  bool must_be_alone() const { return must_be_alone_; }
  // For Store: writes what was put off.
  void finish();

 private:
  struct GroupChange {
    std::optional<GroupRecord> record;
    bool edited = false;
    int64_t crashes = 0;
    Ends gained;
  };

  void require_solitude();
  GroupRecord& load_group(uint32_t number);
  void add_body(int64_t sequence, std::string_view body);
  void remove_body(int64_t sequence);
  void count(const ReportRecord& record);
  void uncount(const ReportRecord& record);
  void save_shards();
  void save_columns();
  void save_groups();

  TermCache& terms_;
  std::optional<std::set<size_t>> own_shards_;
  bool has_turn_;
  bool must_be_alone_ = false;
  std::map<Field, uint32_t> last_codes_;
  std::map<size_t, int64_t> added_body_bytes_;  // for each shard that has changed
  std::set<size_t> filled_shards_;              // those in which a segment became full
  std::set<int64_t> changed_segments_;
  std::set<int64_t> changed_runs_;
  std::map<uint32_t, GroupChange> groups_;
  std::map<uint64_t, uint32_t> signatures_;
  std::map<uint32_t, Ends> losses_;
  std::map<Field, std::set<uint32_t>> released_terms_;
};

}  // namespace epitaph
