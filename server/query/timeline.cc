#include "server/query/timeline.h"

#include <algorithm>
#include <array>

namespace epitaph {

Buckets choose_buckets(Reader& reader, Search& search, size_t most, v1::Buckets& described) {
  constexpr auto kRoundMinutes = std::to_array<int64_t>(
      {1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720, 1440, 2 * 1440, 4 * 1440, 7 * 1440});
  const int64_t end = search.until_us.value_or(search.clock.now_us + 1);
  int64_t start = std::min(search.since_us.value_or(end - 3600 * kSecondUs), end - 1);
  if (!search.since_us) {
    const auto first = reader.first_report(search.filter(), Reader::Order::kOldest);
    if (first) start = std::min(start, first->time_us);
    if (!search.filter().is_on_groups()) {
      search.in_range = first ? reader.during(first->time_us, search.until_us) : !Filter();
    }
  }
  // The buckets have one width, so their days are those of the zone's offset at the end.
  const int64_t local =
      start + search.clock.zone.At(absl::FromUnixMicros(end - 1)).offset * kSecondUs;
  Buckets buckets;
  const auto fits = [&](int64_t width_us) {
    const int64_t step = std::min(width_us, kDayUs);
    const int64_t aligned = start - (local % step + step) % step;
    buckets = {aligned, width_us, static_cast<size_t>((end - aligned + width_us - 1) / width_us)};
    return buckets.size <= most;
  };
  bool found = std::ranges::any_of(kRoundMinutes,
                                   [&](int64_t minutes) { return fits(minutes * 60 * kSecondUs); });
  while (!found) found = fits(buckets.width_us * 2);
  described.set_start_us(buckets.start_us);
  described.set_width_us(buckets.width_us);
  described.set_count(buckets.size);
  return buckets;
}

}  // namespace epitaph
