#include "server/admin/revision.h"

#include <map>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/admin/transactions.h"
#include "server/ingest/filing.h"
#include "server/query/filter.h"

namespace epitaph {
namespace {

struct Exodus {
  uint32_t destination = 0;
  int64_t stored_left = 0;  // those found so far, less those that went
};

Filter reports_of(const std::map<uint32_t, Exodus>& by_group, bool stored) {
  Filter filter;
  filter.require(Field::kStored, stored);
  Filter::Condition& groups = filter.clauses.emplace_back().on(Field::kGroup);
  for (const auto& [group, exodus] : by_group) groups.accept(group);
  return filter;
}

// As a rule the newest reports show that a group has stored ones left, which ends the search.
void keep_deserted(Edit& edit, std::map<uint32_t, Exodus>& by_group) {
  Filter filter = reports_of(by_group, true);
  for (const Segment& segment : edit.segments_newest_first()) {
    if (by_group.empty()) return;
    const auto group_of = edit.column(segment, Field::kGroup);
    for (const uint16_t row : filter.select(edit, segment)) ++by_group[group_of[row]].stored_left;
    if (std::erase_if(by_group, [](const auto& entry) { return entry.second.stored_left > 0; })) {
      filter = reports_of(by_group, true);
    }
  }
}

void move_expired(Edit& edit, std::map<uint32_t, Exodus>& by_group) {
  keep_deserted(edit, by_group);
  if (by_group.empty()) return;
  for (const int64_t sequence : sequences_of(select_all(edit, reports_of(by_group, false)))) {
    const auto before = edit.report(sequence);
    const auto exodus = before ? by_group.find(before->group) : by_group.end();
    if (!before || exodus == by_group.end()) continue;
    ReportRecord after = *before;
    after.group = exodus->second.destination;
    edit.change(*before, after);
  }
}

}  // namespace

void revise(Edit& edit, const Examiner& examiner, std::span<const int64_t> sequences,
            Revised& revised) {
  edit.segments();
  std::map<uint32_t, Exodus> by_group;
  for (const int64_t sequence : sequences) {
    const auto record = edit.report(sequence);
    auto report = decode_report_file(edit.body(sequence).value_or(""));
    if (!record || !report) continue;
    const Examined examined = examiner.examine(*report);
    const uint32_t group = refile_report(edit, *record, examined);
    ++revised.examined;
    revised.symbolized += examined.gained_symbols;
    if (group == record->group) continue;
    ++revised.moved;
    by_group[record->group].destination = group;
    --by_group[record->group].stored_left;
  }
  move_expired(edit, by_group);
}

}  // namespace epitaph
