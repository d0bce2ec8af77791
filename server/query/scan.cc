#include "server/query/scan.h"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace epitaph {
namespace {

constexpr int64_t kRunSegments = 32;
constexpr size_t kRememberedBytes = 24 << 20;

// Keys hold the versions of segments, which come from the clock, so one of these serves all stores.
class Summaries {
 public:
  std::shared_ptr<const Numbers> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : found->second;
  }

  void keep(const std::string& key, std::shared_ptr<const Numbers> summary) {
    const size_t bytes = key.size() + summary->capacity() * sizeof(uint64_t) + 128;
    if (bytes > kRememberedBytes / 16) return;
    const std::lock_guard lock(mutex_);
    bytes_ += bytes;
    if (bytes_ > kRememberedBytes) {
      by_key_.clear();
      bytes_ = bytes;
    }
    by_key_.emplace(key, std::move(summary));
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Numbers>> by_key_;
  size_t bytes_ = 0;
};

template <typename T>
uint64_t hash_of(const std::vector<T>& values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

uint64_t hash_of_clauses(const Filter& filter) {
  Numbers parts;
  for (const Filter::Clause& clause : filter.clauses) {
    parts.insert(parts.end(),
                 {clause.negated, clause.conditions.size(), hash_of(clause.sequences)});
    for (const auto& [field, accepted] : clause.conditions) {
      parts.insert(parts.end(), {static_cast<uint64_t>(field), hash_of(accepted)});
    }
  }
  return hash_of(parts);
}

}  // namespace

Scan::Scan(Snapshot& snapshot, Filter filter)
    : snapshot_(snapshot),
      filter_(std::move(filter)),
      segments_(snapshot.segments()),
      matches_(segments_.size()),
      clauses_hash_(hash_of_clauses(filter_)) {}

// Whether the segment is full, and the filter's clauses alone decide about its rows.
bool Scan::covers(const Segment& segment) const {
  return segment.sequence(0) >= filter_.first_sequence &&
         segment.sequence(kSegmentRows) <=
             std::min(filter_.end_sequence, snapshot_.next_sequence()) &&
         segment.first_us >= filter_.since_us.value_or(INT64_MIN) &&
         segment.last_us < filter_.until_us.value_or(INT64_MAX);
}

std::vector<const Matches*> Scan::select(std::span<const size_t> indexes) {
  std::vector<const Matches*> found;
  for (const size_t index : indexes) {
    std::optional<Matches>& matches = matches_[index];
    if (!matches) matches = Matches{segments_[index], filter_.select(snapshot_, segments_[index])};
    if (!matches->rows.empty()) found.push_back(&*matches);
  }
  return found;
}

void Scan::for_each_part(const std::string& question,
                         const std::function<Numbers(std::span<const Matches* const>)>& summarize,
                         const std::function<void(const Numbers&)>& take) {
  static Summaries summaries;
  std::vector<size_t> rest;
  for (size_t index = 0; index < segments_.size();) {
    std::vector<size_t> run;
    Numbers identity = {clauses_hash_};
    for (const int64_t number = segments_[index].number / kRunSegments;
         index < segments_.size() && segments_[index].number / kRunSegments == number; ++index) {
      const Segment& segment = segments_[index];
      const bool covered = covers(segment);
      (covered ? run : rest).push_back(index);
      if (covered)
        identity.insert(identity.end(), {uint64_t(segment.number), uint64_t(segment.version)});
    }
    if (run.empty()) continue;
    const std::string key = fmt::format("{:x} {}", hash_of(identity), question);
    auto summary = summaries.find(key);
    if (!summary) {
      summary = std::make_shared<const Numbers>(summarize(select(run)));
      if (!snapshot_.sql().spoiled()) summaries.keep(key, summary);
    }
    take(*summary);
  }
  if (const auto matches = select(rest); !matches.empty()) take(summarize(matches));
}

Numbers Scan::fold(const std::string& question, size_t size,
                   const std::function<void(const Matches&, Numbers&)>& add,
                   const Combine& combine) {
  Numbers totals(size);
  Numbers scratch;
  // A summary is the index and the value of each total that is not zero.
  const auto summarize = [&](std::span<const Matches* const> part) {
    scratch.assign(size, 0);
    for (const Matches* matches : part) add(*matches, scratch);
    Numbers summary;
    for (size_t index = 0; index < size; ++index) {
      if (scratch[index] == 0) continue;
      summary.push_back(index);
      summary.push_back(scratch[index]);
    }
    return summary;
  };
  for_each_part(question, summarize, [&](const Numbers& summary) {
    for (size_t at = 0; at < summary.size() && summary[at] < size; at += 2) {
      if (combine) {
        combine(summary[at], totals[summary[at]], summary[at + 1]);
      } else {
        totals[summary[at]] += summary[at + 1];
      }
    }
  });
  return totals;
}

}  // namespace epitaph
