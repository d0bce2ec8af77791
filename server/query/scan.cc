#include "server/query/scan.h"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace epitaph {
namespace {

constexpr size_t kMostGroups = 64;
constexpr size_t kMostServices = 8;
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

// The values from 1 to `last` that the filter allows.
std::vector<uint32_t> allowed(const Filter& filter, Field field, uint32_t last) {
  std::vector<uint32_t> values;
  for (uint32_t value = 1; value <= last; ++value) {
    if (filter.allows(field, value)) values.push_back(value);
  }
  return values;
}

std::vector<uint32_t> services_to_read(Snapshot& snapshot, const Filter& filter) {
  const size_t on_service = filter.clauses_on(Field::kService);
  if (on_service + filter.clauses_on(Field::kGroup) < filter.clauses.size()) return {};
  if (on_service == 0) return {kAllServices};
  // Reports without a service have no roll-ups of their own.
  if (filter.allows(Field::kService, 0)) return {};
  const auto services = allowed(filter, Field::kService, snapshot.last_code(Field::kService));
  return services.size() <= kMostServices ? services : std::vector<uint32_t>();
}

}  // namespace

Scan::Scan(Snapshot& snapshot, Filter filter)
    : snapshot_(snapshot),
      filter_(std::move(filter)),
      segments_(snapshot.segments()),
      matches_(segments_.size()),
      clauses_hash_(hash_of_clauses(filter_)),
      services_(services_to_read(snapshot, filter_)) {}

std::vector<uint32_t> Scan::matching_rollups() const {
  if (!suits_rollups()) return {};
  if (filter_.clauses_on(Field::kGroup) == 0) return {kAllGroups};
  const uint32_t last = snapshot_.last_group();
  const auto groups = allowed(filter_, Field::kGroup, last);
  if (groups.size() == last) return {kAllGroups};
  return groups.size() * services_.size() <= kMostGroups ? groups : std::vector<uint32_t>();
}

// Whether the segment is full, and the filter's clauses alone decide about its rows.
bool Scan::covers(const Segment& segment) const {
  const int64_t end = segment.sequence(kSegmentRows);
  return filter_.sequences_in(segment) == std::pair(segment.start, end) &&
         end <= snapshot_.frontier()[shard_of(segment.start)] &&
         segment.first_us >= filter_.since_us.value_or(INT64_MIN) &&
         segment.last_us < filter_.until_us.value_or(INT64_MAX);
}

const Matches& Scan::matches_in(size_t index) {
  std::optional<Matches>& matches = matches_[index];
  if (matches) return *matches;
  return matches.emplace(Matches{segments_[index], filter_.select(snapshot_, segments_[index])});
}

Part Scan::select(std::span<const size_t> indexes) {
  Part part;
  for (const size_t index : indexes) {
    if (const Matches& matches = matches_in(index); !matches.rows.empty()) {
      part.matches.push_back(&matches);
    }
  }
  return part;
}

Part Scan::load(int64_t run, std::span<const uint32_t> groups) {
  Part part;
  for (const uint32_t service : services_) {
    std::ranges::move(load_rollups(snapshot_.sql(), run, service, groups),
                      std::back_inserter(part.rollups));
  }
  return part;
}

void Scan::for_each_part(const Question& question,
                         const std::function<Numbers(const Part&)>& summarize,
                         const std::function<void(const Numbers&)>& take) {
  static Summaries summaries;
  sql::Connection& sql = snapshot_.sql();
  std::vector<size_t> rest;
  for (size_t index = 0; index < segments_.size();) {
    const int64_t run = start_of_run(segments_[index].start);
    std::vector<size_t> covered;
    Numbers identity = {clauses_hash_};
    bool whole = !question.rollups.empty();
    for (; index < segments_.size() && start_of_run(segments_[index].start) == run; ++index) {
      const Segment& segment = segments_[index];
      if (covers(segment)) {
        covered.push_back(index);
        identity.insert(identity.end(), {uint64_t(segment.start), uint64_t(segment.version)});
      } else {
        rest.push_back(index);
        whole = false;
      }
    }
    if (covered.empty()) continue;
    const std::string key = fmt::format("{:x} {}", hash_of(identity), question.name);
    auto summary = summaries.find(key);
    if (!summary) {
      summary = std::make_shared<const Numbers>(summarize(
          whole && has_rollups(sql, run) ? load(run, question.rollups) : select(covered)));
      if (!sql.spoiled()) summaries.keep(key, summary);
    }
    take(*summary);
  }
  if (const Part part = select(rest); !part.matches.empty()) take(summarize(part));
}

Numbers Scan::fold(const Question& question, const Fold& how) {
  Numbers totals(how.size);
  Numbers scratch;
  // A summary is the index and the value of each total that is not zero.
  const auto summarize = [&](const Part& part) {
    scratch.assign(how.size, 0);
    for (const Matches* matches : part.matches) how.add_rows(*matches, scratch);
    for (const Rollup& rollup : part.rollups) how.add_rollup(rollup, scratch);
    Numbers summary;
    summary.reserve(2 * (how.size - std::ranges::count(scratch, 0)));
    for (size_t index = 0; index < how.size; ++index) {
      if (scratch[index] == 0) continue;
      summary.push_back(index);
      summary.push_back(scratch[index]);
    }
    return summary;
  };
  for_each_part(question, summarize, [&](const Numbers& summary) {
    for (size_t at = 0; at < summary.size() && summary[at] < how.size; at += 2) {
      if (how.combine) {
        how.combine(summary[at], totals[summary[at]], summary[at + 1]);
      } else {
        totals[summary[at]] += summary[at + 1];
      }
    }
  });
  return totals;
}

}  // namespace epitaph
