#include "server/query/tallies.h"

#include <algorithm>
#include <array>

#include "epitaph/v1/query.pb.h"

namespace epitaph {
namespace {

constexpr auto kRoundMinutes = std::to_array<int64_t>(
    {1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720, 1440, 2 * 1440, 4 * 1440, 7 * 1440});

// The first and last times of the matches. Most segments lie inside what is known by then.
Period extent_of(Snapshot& snapshot, const Selection& selection, Period known) {
  const auto widen = [&](const Matches& matches) {
    const auto& [segment, rows] = matches;
    if (segment.first_us >= known.start_us && segment.last_us < known.end_us) return;
    const auto times = snapshot.times(segment);
    for (const uint16_t row : rows) {
      known = {std::min(known.start_us, times[row]), std::max(known.end_us, times[row] + 1)};
    }
  };
  std::ranges::for_each(selection, widen);
  return known;
}

}  // namespace

uint64_t total_of(Snapshot& snapshot, const Selection& selection) {
  uint64_t total = 0;
  for (const auto& [segment, rows] : selection) {
    const auto weights = snapshot.column(segment, Field::kWeight);
    for (const uint16_t row : rows) total += weights[row];
  }
  return total;
}

std::vector<uint64_t> tally(Snapshot& snapshot, const Selection& selection, Field field) {
  const uint32_t last = field == Field::kGroup ? snapshot.last_group() : snapshot.last_code(field);
  std::vector<uint64_t> counts(last + size_t{1});
  for (const auto& [segment, rows] : selection) {
    const auto values = snapshot.column(segment, field);
    const auto weights = snapshot.column(segment, Field::kWeight);
    for (const uint16_t row : rows) counts[std::min(values[row], last)] += weights[row];
  }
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

Timeline::Timeline(Snapshot& snapshot, const Filter& filter, const Selection& selection,
                   QueryClock clock, size_t most_buckets) {
  const int64_t end = filter.until_us.value_or(clock.now_us + 1);
  const int64_t start = std::min(filter.since_us.value_or(end - 3600 * kSecondUs), end - 1);
  const Period range = extent_of(snapshot, selection, {start, end});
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

void Timeline::describe(v1::Buckets& buckets) const {
  buckets.set_start_us(start_us_);
  buckets.set_width_us(width_us_);
  buckets.set_count(size_);
}

}  // namespace epitaph
