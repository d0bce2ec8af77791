// Each service belongs to one shard. A report's sequence number is its shard, followed by 40 bits
// that count that shard's reports in order of arrival. It leads the key of every table that grows
// with the reports, so those can be partitioned by range, and each shard has a writer's lock.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace epitaph {

inline constexpr int kShardShift = 40;

inline size_t shard_of(int64_t sequence) { return sequence >> kShardShift; }
inline int64_t start_of_shard(size_t shard) { return static_cast<int64_t>(shard) << kShardShift; }

inline size_t shard_of_service(std::string_view service, size_t shards) {
  uint32_t hash = 0;
  for (const unsigned char c : service) hash = (hash * 257 + c) % 65'521;
  return hash % shards;
}

// A sequence number for each shard, in order: where its reports ended at some moment.
using Frontier = std::vector<int64_t>;

}  // namespace epitaph
