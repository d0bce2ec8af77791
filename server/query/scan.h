#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/query/filter.h"

namespace epitaph {

using Numbers = std::vector<uint64_t>;

// Sums up a filter's matches, part by part. What a run of full segments adds up to is remembered
// for as long as they stay the same, so a question that is asked again, as a dashboard's are, reads
// only the newest reports and the edges of its time range.
//
// A `question` names everything other than the matches that the summary depends on.
class Scan {
 public:
  Scan(Snapshot& snapshot, Filter filter);

  Snapshot& snapshot() const { return snapshot_; }
  const Filter& filter() const { return filter_; }

  void for_each_part(const std::string& question,
                     const std::function<Numbers(std::span<const Matches* const>)>& summarize,
                     const std::function<void(const Numbers&)>& take);

  // For `size` totals that start at zero. `combine` takes in each total of a part that is not zero,
  // in order; by default it adds.
  using Combine = std::function<void(size_t index, uint64_t& total, uint64_t part)>;
  Numbers fold(const std::string& question, size_t size,
               const std::function<void(const Matches&, Numbers&)>& add,
               const Combine& combine = {});

 private:
  bool covers(const Segment& segment) const;
  std::vector<const Matches*> select(std::span<const size_t> indexes);

  Snapshot& snapshot_;
  Filter filter_;
  std::span<const Segment> segments_;
  std::vector<std::optional<Matches>> matches_;  // for each segment, once it is needed
  uint64_t clauses_hash_;
};

}  // namespace epitaph
