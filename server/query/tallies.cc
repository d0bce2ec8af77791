#include "server/query/tallies.h"

#include <algorithm>
#include <array>

#include "epitaph/v1/query.pb.h"

namespace epitaph {
namespace {

constexpr auto kRoundMinutes = std::to_array<int64_t>(
    {1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720, 1440, 2 * 1440, 4 * 1440, 7 * 1440});

// Widens the period to the first and last times of the matches.
Period extent_of(Scan& scan, Period known) {
  // The earliest time is the highest once it is inverted.
  const Numbers ends = scan.fold(
      "extent", 2,
      [&](const Matches& matches, Numbers& totals) {
        const auto times = scan.snapshot().times(matches.segment);
        int64_t first = INT64_MAX;
        int64_t last = 0;
        for (const uint16_t row : matches.rows) {
          first = std::min(first, times[row]);
          last = std::max(last, times[row]);
        }
        totals = {std::max<uint64_t>(totals[0], ~first), std::max<uint64_t>(totals[1], last + 1)};
      },
      [](size_t, uint64_t& total, uint64_t part) { total = std::max(total, part); });
  if (ends[1] == 0) return known;
  return {std::min<int64_t>(known.start_us, ~ends[0]), std::max<int64_t>(known.end_us, ends[1])};
}

}  // namespace

uint64_t total_of(Scan& scan) {
  return scan.fold("total", 1, [&](const Matches& matches, Numbers& totals) {
    const auto weights = scan.snapshot().column(matches.segment, Field::kWeight);
    uint64_t total = 0;
    for (const uint16_t row : matches.rows) total += weights[row];
    totals[0] += total;
  })[0];
}

Numbers tally(Scan& scan, Field field) {
  Snapshot& snapshot = scan.snapshot();
  const uint32_t last = field == Field::kGroup ? snapshot.last_group() : snapshot.last_code(field);
  return scan.fold(fmt::format("tally {}", static_cast<uint32_t>(field)), last + size_t{1},
                   [&, last](const Matches& matches, Numbers& counts) {
                     const auto values = snapshot.column(matches.segment, field);
                     const auto weights = snapshot.column(matches.segment, Field::kWeight);
                     for (const uint16_t row : matches.rows)
                       counts[std::min(values[row], last)] += weights[row];
                   });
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

std::string Timeline::name() const { return fmt::format("{} {}", start_us_, width_us_); }

void Timeline::describe(v1::Buckets& buckets) const {
  buckets.set_start_us(start_us_);
  buckets.set_width_us(width_us_);
  buckets.set_count(size_);
}

}  // namespace epitaph
