#include "server/query/filter.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace epitaph {
namespace {

// Without a branch on the outcome, which is often as good as random.
void keep_if(Rows& rows, auto wanted) {
  size_t kept = 0;
  for (const uint16_t row : rows) {
    rows[kept] = row;
    kept += wanted(row);
  }
  rows.resize(kept);
}

void apply(const Filter::Clause& clause, Snapshot& snapshot, const Segment& segment, Rows& rows) {
  std::array<uint8_t, kSegmentRows> holds{};
  bool any = !clause.sequences.empty();
  for (const Filter::Condition& condition : clause.conditions) {
    if (condition.accepted.empty()) continue;
    const auto column = snapshot.column(segment, condition.field);
    if (column.is_constant()) {
      if (!condition.accepts(column[0])) continue;
      if (clause.negated) rows.clear();
      return;
    }
    any = true;
    const uint8_t* marks = condition.accepted.data();
    const auto beyond = static_cast<uint32_t>(condition.accepted.size() - 1);
    for (const uint16_t row : rows) holds[row] |= marks[std::min(column[row], beyond)];
  }
  if (!any) {
    if (!clause.negated) rows.clear();
    return;
  }
  for (auto listed = std::ranges::lower_bound(clause.sequences, segment.sequence(0));
       listed != clause.sequences.end() && *listed < segment.sequence(kSegmentRows); ++listed) {
    holds[*listed % kSegmentRows] = 1;
  }
  const uint8_t negated = clause.negated;
  keep_if(rows, [&](uint16_t row) { return holds[row] ^ negated; });
}

}  // namespace

// The last mark stays clear, and stands for all values beyond it.
void Filter::Condition::accept(uint32_t value) {
  accepted.resize(std::max(accepted.size(), value + size_t{2}));
  accepted[value] = 1;
}

Filter::Condition& Filter::Clause::on(Field field) {
  const auto found = std::ranges::find(conditions, field, &Condition::field);
  return found != conditions.end() ? *found : conditions.emplace_back(Condition{field});
}

// One that looks at nothing, and so matches no report, counts as a clause on the group.
bool Filter::Clause::is_only_on(Field field) const {
  return sequences.empty() && conditions.size() <= 1 &&
         field == (conditions.empty() ? Field::kGroup : conditions[0].field);
}

size_t Filter::clauses_on(Field field) const {
  return std::ranges::count_if(clauses, [&](const Clause& one) { return one.is_only_on(field); });
}

bool Filter::allows(Field field, uint32_t value) const {
  return std::ranges::all_of(clauses, [&](const Clause& clause) {
    return !clause.is_only_on(field) ||
           clause.negated != (!clause.conditions.empty() && clause.conditions[0].accepts(value));
  });
}

std::pair<int64_t, int64_t> Filter::sequences_in(const Segment& segment) const {
  const size_t shard = shard_of(segment.start);
  return {std::max(segment.start, shard < from.size() ? from[shard] : 0),
          std::min(segment.sequence(kSegmentRows), shard < to.size() ? to[shard] : INT64_MAX)};
}

Rows Filter::select(Snapshot& snapshot, const Segment& segment) const {
  const int64_t since = since_us.value_or(std::numeric_limits<int64_t>::min());
  const int64_t until = until_us.value_or(std::numeric_limits<int64_t>::max());
  const auto [first, end] = sequences_in(segment);
  if (segment.last_us < since || segment.first_us >= until || first >= end) return {};

  static const Rows all = [] {
    Rows rows(kSegmentRows);
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }();
  Rows rows(all.begin() + first % kSegmentRows, all.begin() + (end - segment.sequence(0)));
  if (segment.reports < kSegmentRows) {
    const auto weights = snapshot.column(segment, Field::kWeight);
    keep_if(rows, [&](uint16_t row) { return weights[row] != 0; });
  }
  if (segment.first_us < since || segment.last_us >= until) {
    const auto times = snapshot.times(segment);
    keep_if(rows, [&](uint16_t row) { return times[row] >= since && times[row] < until; });
  }
  for (const Clause& clause : clauses) {
    if (!rows.empty()) apply(clause, snapshot, segment, rows);
  }
  return rows;
}

Selection select_all(Snapshot& snapshot, const Filter& filter) {
  Selection selection;
  for (const Segment& segment : snapshot.segments()) {
    Rows rows = filter.select(snapshot, segment);
    if (!rows.empty()) selection.push_back({segment, std::move(rows)});
  }
  return selection;
}

}  // namespace epitaph
