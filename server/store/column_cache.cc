#include "server/store/column_cache.h"

namespace epitaph {
namespace {

constexpr size_t kCachedBytes = 90 << 20;

size_t cost_of(const ColumnBytes& bytes) { return bytes ? bytes->size() + 192 : 0; }

}  // namespace

ColumnBytes ColumnCache::find(const Segment& segment, Field field) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find({segment.start, field});
  if (found == entries_.end() || found->second.version != segment.version) return nullptr;
  found->second.used = ++clock_;
  return found->second.bytes;
}

void ColumnCache::keep(const Segment& segment, Field field, ColumnBytes bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes_ >= kCachedBytes) drop_older_half();
  Entry& entry = entries_[{segment.start, field}];
  bytes_ += cost_of(bytes) - cost_of(entry.bytes);
  entry = {segment.version, ++clock_, std::move(bytes)};
}

void ColumnCache::drop_older_half() {
  std::vector<uint64_t> uses;
  uses.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) uses.push_back(entry.used);
  const auto median = uses.begin() + std::ssize(uses) / 2;
  std::ranges::nth_element(uses, median);
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.used < *median; });
  bytes_ = 0;
  for (const auto& [key, entry] : entries_) bytes_ += cost_of(entry.bytes);
}

std::shared_ptr<const EncodedSegment> ColumnCache::find_tail(size_t shard, int64_t version) {
  const std::lock_guard lock(mutex_);
  const auto& tail = tails_[shard];
  return tail && tail->segment.version == version ? tail : nullptr;
}

void ColumnCache::keep_tail(size_t shard, std::shared_ptr<const EncodedSegment> tail) {
  const std::lock_guard lock(mutex_);
  tails_[shard] = std::move(tail);
}

}  // namespace epitaph
