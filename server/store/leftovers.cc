#include "server/store/leftovers.h"

namespace epitaph {
namespace {

// Takes a lower bound for each group, and gives its earliest time. It reads only the segments that
// could have one. With a `sign` of -1 all times are negated, so it finds the latest.
std::map<uint32_t, int64_t> earliest(Snapshot& snapshot, const std::map<uint32_t, int64_t>& bounds,
                                     int sign) {
  if (bounds.empty()) return {};
  const auto near = [&](const Segment& one) { return sign > 0 ? one.first_us : -one.last_us; };
  const auto far = [&](const Segment& one) { return sign > 0 ? one.last_us : -one.first_us; };
  std::vector<Segment> segments(snapshot.segments().begin(), snapshot.segments().end());
  std::ranges::sort(segments, {}, near);
  std::vector<int64_t> best(bounds.rbegin()->first + size_t{1}, INT64_MAX);
  for (const Segment& segment : segments) {
    const auto could_improve = [&](const auto& bound) {
      return near(segment) < best[bound.first] && far(segment) >= bound.second;
    };
    if (std::ranges::none_of(bounds, could_improve)) continue;
    const auto groups = snapshot.column(segment, Field::kGroup);
    const auto times = snapshot.times(segment);
    for (uint32_t row = 0; row < kSegmentRows; ++row) {
      const uint32_t group = groups[row];
      if (group < best.size()) best[group] = std::min(best[group], sign * times[row]);
    }
  }
  std::map<uint32_t, int64_t> found;
  for (const auto& [group, bound] : bounds) found[group] = best[group];
  return found;
}

}  // namespace

void mend_groups(Snapshot& snapshot, const std::map<uint32_t, Ends>& losses) {
  sql::Connection& sql = snapshot.sql();
  std::map<uint32_t, int64_t> lost_first;
  std::map<uint32_t, int64_t> lost_last;
  for (const auto& [number, lost] : losses) {
    const GroupRecord group = snapshot.group(number).value_or(GroupRecord{});
    if (group.total == 0) {
      sql.run("DELETE FROM crash_groups WHERE number = ?1", {number});
      sql.run("DELETE FROM signatures WHERE group_number = ?1", {number});
      continue;
    }
    if (lost.first_us <= group.first_us) lost_first[number] = group.first_us;
    if (lost.last_us >= group.last_us) lost_last[number] = -group.last_us;
  }
  for (const auto& [number, time_us] : earliest(snapshot, lost_first, 1)) {
    sql.run("UPDATE crash_groups SET first_us = ?2 WHERE number = ?1", {number, time_us});
  }
  for (const auto& [number, time_us] : earliest(snapshot, lost_last, -1)) {
    sql.run("UPDATE crash_groups SET last_us = ?2 WHERE number = ?1", {number, -time_us});
  }
}

void drop_unused_terms(Snapshot& snapshot, Field field, const std::set<uint32_t>& codes) {
  std::vector<uint32_t> unused(codes.begin(), codes.end());
  std::vector<uint8_t> used(unused.back() + size_t{1});
  for (const Segment& segment : snapshot.segments()) {
    if (unused.empty()) return;
    const auto column = snapshot.column(segment, field);
    for (uint32_t row = 0; row < kSegmentRows; ++row) {
      if (column[row] < used.size()) used[column[row]] = 1;
    }
    std::erase_if(unused, [&](uint32_t code) { return used[code]; });
  }
  std::set<uint32_t> blocks;
  for (const uint32_t code : unused) {
    snapshot.sql().run("DELETE FROM terms WHERE field = ?1 AND code = ?2", {field, code});
    blocks.insert(code / kBlockTerms);
  }
  for (const uint32_t block : blocks) save_term_block(snapshot.sql(), {field, block * kBlockTerms});
}

}  // namespace epitaph
