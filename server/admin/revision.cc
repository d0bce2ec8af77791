#include "server/admin/revision.h"

#include <map>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "server/ingest/filing.h"
#include "server/query/filter.h"

namespace epitaph {
namespace {

struct Exodus {
  uint32_t destination = 0;
  int64_t stored_left = 0;  // those that were there, less those that went
  std::vector<int64_t> expired;
};

void move_expired(Edit& edit, std::map<uint32_t, Exodus>& by_group) {
  Filter filter;
  Filter::Condition& groups = filter.clauses.emplace_back().on(Field::kGroup);
  for (const auto& [group, exodus] : by_group) groups.accept(group);
  for (const auto& [segment, rows] : select_all(edit, filter)) {
    const auto group_of = edit.column(segment, Field::kGroup);
    const auto stored = edit.column(segment, Field::kStored);
    for (const uint16_t row : rows) {
      Exodus& exodus = by_group[group_of[row]];
      exodus.stored_left += stored[row];
      if (!stored[row]) exodus.expired.push_back(segment.sequence(row));
    }
  }
  for (const auto& [group, exodus] : by_group) {
    if (exodus.stored_left > 0) continue;
    for (const int64_t sequence : exodus.expired) {
      const auto before = edit.report(sequence);
      if (!before) continue;
      ReportRecord after = *before;
      after.group = exodus.destination;
      edit.change(*before, after);
    }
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
    const Examined examined = examiner.examine(*report, true);
    const uint32_t group = refile_report(edit, *record, examined);
    ++revised.examined;
    revised.symbolized += examined.gained_symbols;
    if (group == record->group) continue;
    ++revised.moved;
    by_group[record->group].destination = group;
    --by_group[record->group].stored_left;
  }
  if (!by_group.empty()) move_expired(edit, by_group);
}

}  // namespace epitaph
