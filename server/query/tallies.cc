#include "server/query/tallies.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "epitaph/v1/query.pb.h"

namespace epitaph {
namespace {

constexpr auto kRoundMinutes = std::to_array<int64_t>(
    {1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720, 1440, 2 * 1440, 4 * 1440, 7 * 1440});

// Widens the period to the first and last times of the matches. It tries the oldest segments and
// the newest, and no others once those have shown how far it reaches.
Period extent_of(Scan& scan, Period period) {
  const auto segments = scan.snapshot().segments();
  const auto widen_by = [&](size_t index) {
    const Rows& rows = scan.matches_in(index).rows;
    if (rows.empty()) return;
    const auto times = scan.snapshot().times(segments[index]);
    for (const uint16_t row : rows) {
      period = {std::min(period.start_us, times[row]), std::max(period.end_us, times[row] + 1)};
    }
  };
  std::vector<size_t> order(segments.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return segments[index].first_us; });
  for (const size_t index : order) {
    if (!scan.filter().since_us && segments[index].first_us < period.start_us) widen_by(index);
  }
  std::ranges::sort(order, std::greater(), [&](size_t index) { return segments[index].last_us; });
  for (const size_t index : order) {
    if (!scan.filter().until_us && segments[index].last_us >= period.end_us) widen_by(index);
  }
  return period;
}

}  // namespace

uint64_t total_of(Scan& scan) {
  const Numbers counts = tally(scan, Field::kGroup);
  return std::reduce(counts.begin(), counts.end());
}

Numbers tally(Scan& scan, Field field) {
  Snapshot& snapshot = scan.snapshot();
  const bool by_group = field == Field::kGroup;
  const uint32_t last = by_group ? snapshot.last_group() : snapshot.last_code(field);
  Question question{fmt::format("tally {}", static_cast<uint32_t>(field))};
  if (by_group && scan.suits_rollups()) {
    question.rollups = {kAllGroups};
  } else if (is_rolled_up(field)) {
    question.rollups = scan.matching_rollups();
  }
  const auto add_rows = [&, last](const Matches& matches, Numbers& counts) {
    const auto values = snapshot.column(matches.segment, field);
    const auto weights = snapshot.column(matches.segment, Field::kWeight);
    for (const uint16_t row : matches.rows) counts[std::min(values[row], last)] += weights[row];
  };
  const auto add_rollup = [&](const Rollup& rollup, Numbers& counts) {
    rollup.for_each(field, [&](uint64_t value, uint64_t count) {
      if (value <= last && (!by_group || scan.filter().allows(field, value)))
        counts[value] += count;
    });
  };
  Numbers counts = scan.fold(question, {last + size_t{1}, add_rows, add_rollup});
  counts[0] = 0;
  return counts;
}

std::vector<uint32_t> most_frequent(std::span<const uint64_t> counts, size_t limit) {
  std::vector<uint32_t> values;
  for (uint32_t value = 1; value < counts.size(); ++value) {
    if (counts[value] > 0) values.push_back(value);
  }
  const size_t kept = std::min(limit, values.size());
  std::ranges::partial_sort(values, values.begin() + kept, [&](uint32_t a, uint32_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : a < b;
  });
  values.resize(kept);
  return values;
}

Timeline::Timeline(Scan& scan, QueryClock clock, size_t most_buckets) {
  const Filter& filter = scan.filter();
  const int64_t end = filter.until_us.value_or(clock.now_us + 1);
  const int64_t start = std::min(filter.since_us.value_or(end - 3600 * kSecondUs), end - 1);
  const Period range = extent_of(scan, {start, end});
  const auto fits = [&](int64_t width_us) {
    width_us_ = width_us;
    start_us_ = align_down(range.start_us, std::min(width_us, kDayUs), clock.utc_offset_seconds);
    size_ = (range.end_us - start_us_ + width_us - 1) / width_us;
    return size_ <= most_buckets;
  };
  bool found = std::ranges::any_of(kRoundMinutes,
                                   [&](int64_t minutes) { return fits(minutes * 60 * kSecondUs); });
  while (!found) found = fits(width_us_ * 2);
  recent_start_us_ = start_us_;
}

void Timeline::add(const Rollup& rollup, uint64_t* counts) {
  rollup.for_each(Field::kTime, [&](uint64_t quarter, uint64_t count) {
    counts[bucket_of(static_cast<int64_t>(quarter * kQuarterUs))] += count;
  });
}

std::string Timeline::name() const { return fmt::format("{} {}", start_us_, width_us_); }

void Timeline::describe(v1::Buckets& buckets) const {
  buckets.set_start_us(start_us_);
  buckets.set_width_us(width_us_);
  buckets.set_count(size_);
}

}  // namespace epitaph
