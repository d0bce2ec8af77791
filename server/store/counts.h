#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <vector>

#include "server/store/filter.h"

namespace epitaph {

// Equal periods of time. The last has no end.
struct Buckets {
  int64_t start_us = 0;
  int64_t width_us = 1;
  size_t size = 0;
};

// Keys to count by, beside a field's name and an annotation's key after '@'.
inline constexpr std::string_view kGroupKey = "group";
// Its values are a service, kPairSeparator and a release.
inline constexpr std::string_view kServiceReleaseKey = "service_release";
inline constexpr char kPairSeparator = '\x1f';

struct CountRequest {
  Filter filter;
  std::vector<std::string> keys;  // each once
  Buckets buckets;                // none, or starting no later than the first match
};

// Crashes by value. Reports without a value are left out.
using ValueCounts = absl::flat_hash_map<std::string, uint64_t>;

// The values with the highest counts: the highest first, and then by value.
std::vector<std::pair<std::string, uint64_t>> most_frequent(const ValueCounts& counts,
                                                            size_t limit);

// Of the matches in one group, or of all.
struct Counts {
  uint64_t crashes = 0;
  int64_t first_us = INT64_MAX;  // both for a group only
  int64_t last_us = INT64_MIN;
  std::vector<ValueCounts> values;  // for each key
  std::vector<uint64_t> buckets;
};

// By the id of each group that has a match.
using CountsByGroup = absl::flat_hash_map<std::string, Counts>;

}  // namespace epitaph
