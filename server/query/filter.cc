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
  for (const auto& [field, accepted] : clause.conditions) {
    if (accepted.empty()) continue;
    const auto column = snapshot.column(segment, field);
    const uint8_t* marks = accepted.data();
    const auto beyond = static_cast<uint32_t>(accepted.size() - 1);
    for (const uint16_t row : rows) holds[row] |= marks[std::min(column[row], beyond)];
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

Rows Filter::select(Snapshot& snapshot, const Segment& segment) const {
  const int64_t since = since_us.value_or(std::numeric_limits<int64_t>::min());
  const int64_t until = until_us.value_or(std::numeric_limits<int64_t>::max());
  const int64_t first = std::max(first_sequence, segment.sequence(0));
  const int64_t end = std::min(end_sequence, segment.sequence(kSegmentRows));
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
