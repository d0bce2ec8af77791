#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/query/filter.h"
#include "server/store/rollup.h"

namespace epitaph {

using Numbers = std::vector<uint64_t>;

// What to sum up. A part of the reports comes either as rows or as roll-ups.
struct Question {
  // Names everything other than the matches that the answer depends on.
  std::string name;
  // In order: the groups whose roll-ups can answer it. With none, it needs rows.
  std::vector<uint32_t> rollups;
};

struct Part {
  std::vector<const Matches*> matches;
  std::vector<Rollup> rollups;
};

// Sums up a filter's matches, part by part. A run of segments that lies wholly in the time range is
// read from its roll-ups if the question allows. What a run adds up to is also remembered for as
// long as it stays the same, which makes a filter that roll-ups cannot serve quick the second time.
class Scan {
 public:
  Scan(Snapshot& snapshot, Filter filter);

  Snapshot& snapshot() const { return snapshot_; }
  const Filter& filter() const { return filter_; }

  // Whether the filter's clauses take or leave each group's roll-ups whole.
  bool suits_rollups() const { return !services_.empty(); }
  // The groups, or kAllGroups, whose roll-ups together are the matches. None if there are no such,
  // or so many that columns are quicker.
  std::vector<uint32_t> matching_rollups() const;
  // The matches in one of the snapshot's segments().
  const Matches& matches_in(size_t index);

  void for_each_part(const Question& question, const std::function<Numbers(const Part&)>& summarize,
                     const std::function<void(const Numbers&)>& take);

  // How to make `size` totals that start at zero.
  struct Fold {
    size_t size;
    std::function<void(const Matches&, Numbers&)> add_rows;
    std::function<void(const Rollup&, Numbers&)> add_rollup;
    // Takes in each total of a part that is not zero, in order. By default it adds.
    std::function<void(size_t index, uint64_t& total, uint64_t part)> combine;
  };
  Numbers fold(const Question& question, const Fold& how);

 private:
  bool covers(const Segment& segment) const;
  Part select(std::span<const size_t> indexes);
  Part load(int64_t run, std::span<const uint32_t> groups);

  Snapshot& snapshot_;
  Filter filter_;
  std::span<const Segment> segments_;
  std::vector<std::optional<Matches>> matches_;  // for each segment, once it is needed
  uint64_t clauses_hash_;
  std::vector<uint32_t> services_;  // those whose roll-ups to read
};

}  // namespace epitaph
