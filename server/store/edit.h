#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "server/store/snapshot.h"

namespace epitaph {

// What the writer remembers from one transaction to the next.
struct TermCache {
  int64_t generation = 0;
  std::unordered_map<std::string, uint32_t> codes;
};

// A write transaction. It keeps the groups' counts and the columns in step with the reports, and
// removes the groups and terms that no report has any longer. Look-ups see its changes. Columns do
// not: they show the moment of the first call of segments(), which must come before any change.
class Edit : public Snapshot {
 public:
  Edit(sql::Connection& sql, ColumnCache& columns, TermCache& terms);

  struct Interned {
    Term term;
    bool is_new;
  };
  Interned intern(Field field, std::string_view value);
  void add_member(Term member, uint32_t set_code);

  // Gives the record its sequence number.
  void add(ReportRecord& record, std::string_view body);
  // The body goes if `after` is not stored.
  void change(const ReportRecord& before, const ReportRecord& after);
  void replace_body(int64_t sequence, std::string_view body);
  void remove(const ReportRecord& record);

  // Changes to the result are saved at the end. It lives as long as this does.
  GroupRecord& edit_group(uint32_t number);
  // Gives it its number.
  GroupRecord& add_group(GroupRecord group);
  // Moves every report and signature. It reads all reports, so it is for rare occasions.
  void merge_group(uint32_t from, uint32_t into);
  void set_signature(uint64_t hash, uint32_t group);

  void set_custom_rules(std::string_view rules);
  // Makes every process forget what it remembers of this database.
  void next_generation();

  // With the changes so far.
  uint64_t used_bytes();

  // Writes what was put off. Store::write() calls it.
  void finish();

 private:
  void add_body(int64_t sequence, std::string_view body);
  void remove_body(int64_t sequence);
  void count(const ReportRecord& record);
  void save_group(const GroupRecord& group);
  void save_segment(int64_t number);
  void save_state();
  void recount_groups(Snapshot& fresh);
  void drop_unused_terms(Snapshot& fresh);

  TermCache& terms_;
  int64_t added_body_bytes_ = 0;
  std::map<uint32_t, GroupRecord> groups_;
  std::set<uint32_t> shrunken_groups_;
  std::set<int64_t> changed_segments_;
  std::map<Field, std::set<uint32_t>> released_terms_;
};

}  // namespace epitaph
