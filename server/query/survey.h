#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/query/tallies.h"

namespace epitaph {

// What the matches say about one group.
struct Activity {
  uint32_t number = 0;
  uint64_t count = 0;
  int64_t last_us = 0;
  int64_t latest_sequence = -1;
  std::string latest_report;  // the id of the latest that has not expired
  uint64_t hosts = 0;
  uint64_t service_count = 0;
  std::vector<uint32_t> services;  // the most frequent
  std::vector<uint64_t> sparkline;
};

// One request's matches, and what they say about groups.
class Survey {
 public:
  Survey(Snapshot& snapshot, const Filter& filter, QueryClock clock, size_t most_buckets)
      : scan_(snapshot, filter), timeline_(scan_, clock, most_buckets) {}

  Scan& scan() { return scan_; }
  const Timeline& timeline() const { return timeline_; }

  // In order of number, and without `latest_report`.
  std::vector<Activity> measure(std::vector<uint32_t> numbers);
  // The same, with it.
  std::vector<Activity> measure_for_display(std::vector<uint32_t> numbers);

 private:
  Scan scan_;
  Timeline timeline_;
};

}  // namespace epitaph
