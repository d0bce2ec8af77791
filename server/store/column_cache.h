#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "server/store/columns.h"

namespace epitaph {

// Keeps decoded columns, up to a fixed size, and each shard's segment that is still filling.
// Thread-safe.
class ColumnCache {
 public:
  // Null when it is not there in the segment's version.
  ColumnBytes find(const Segment& segment, Field field);
  void keep(const Segment& segment, Field field, ColumnBytes bytes);

  std::shared_ptr<const EncodedSegment> find_tail(size_t shard, int64_t version);
  void keep_tail(size_t shard, std::shared_ptr<const EncodedSegment> tail);

 private:
  struct Entry {
    int64_t version = 0;
    uint64_t used = 0;
    ColumnBytes bytes;
  };

  void drop_older_half();

  std::mutex mutex_;
  std::map<std::pair<int64_t, Field>, Entry> entries_;
  size_t bytes_ = 0;
  uint64_t clock_ = 0;
  std::map<size_t, std::shared_ptr<const EncodedSegment>> tails_;
};

}  // namespace epitaph
