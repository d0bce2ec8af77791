// Counting the matches of a scan, by value and by time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/query/scan.h"

namespace epitaph {
namespace v1 {
class Buckets;
}

uint64_t total_of(Scan& scan);

// Counts by the field's value. Reports that have none are left out.
Numbers tally(Scan& scan, Field field);

// The values other than zero that have the highest counts, highest first.
std::vector<uint32_t> most_frequent(std::span<const uint64_t> counts, size_t limit);

// Equal periods of a round width that cover a query's time range.
class Timeline {
 public:
  // An open range starts at the first match, and ends now or at the last match.
  Timeline(Scan& scan, QueryClock clock, size_t most_buckets);

  size_t size() const { return size_; }
  // Whether no quarter of an hour lies in two buckets, so that roll-ups can fill them.
  bool suits_rollups() const { return start_us_ % kQuarterUs == 0 && width_us_ % kQuarterUs == 0; }
  // Adds the crashes of a roll-up of matches to `size()` counts.
  void add(const Rollup& rollup, uint64_t* counts);
  // For a question whose answer depends on the buckets.
  std::string name() const;
  void describe(v1::Buckets& buckets) const;

  // For the time of a match. Neighbouring rows are nearly always in one bucket, which saves the
  // division.
  size_t bucket_of(int64_t time_us) {
    if (static_cast<uint64_t>(time_us - recent_start_us_) >= static_cast<uint64_t>(width_us_)) {
      recent_ = std::min<size_t>((time_us - start_us_) / width_us_, size_ - 1);
      recent_start_us_ = start_us_ + static_cast<int64_t>(recent_) * width_us_;
    }
    return recent_;
  }

 private:
  int64_t start_us_ = 0;
  int64_t width_us_ = 0;
  size_t size_ = 0;
  size_t recent_ = 0;
  int64_t recent_start_us_ = 0;
};

}  // namespace epitaph
