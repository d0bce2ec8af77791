#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "server/api/status.h"
#include "server/query/times.h"
#include "server/store/snapshot.h"

namespace epitaph {

using Rows = std::vector<uint16_t>;

// A query, compiled against one snapshot's terms. By default, it matches every report.
struct Filter {
  // Holds when the field's value is one of those marked.
  struct Condition {
    Field field;
    std::vector<uint8_t> accepted;  // by value

    void accept(uint32_t value);
    bool accepts(uint32_t value) const { return value < accepted.size() && accepted[value]; }
  };
  // Holds when one of its conditions does or it lists the report; or, negated, when neither is so.
  struct Clause {
    std::vector<Condition> conditions;
    std::vector<int64_t> sequences;
    bool negated = false;

    Condition& on(Field field);
    bool is_only_on(Field field) const;
  };

  std::vector<Clause> clauses;
  std::optional<int64_t> since_us;  // [since_us, until_us)
  std::optional<int64_t> until_us;
  // The reports that arrived between two moments. An empty one sets no bound.
  Frontier from;
  Frontier to;

  void require(Field field, uint32_t value) { clauses.emplace_back().on(field).accept(value); }

  // How many clauses look at this field and at nothing else.
  size_t clauses_on(Field field) const;
  // Whether those clauses hold for the value.
  bool allows(Field field, uint32_t value) const;

  // The segment's sequence numbers, [first, end), that lie between `from` and `to`.
  std::pair<int64_t, int64_t> sequences_in(const Segment& segment) const;
  // The segment's rows that match, in order.
  Rows select(Snapshot& snapshot, const Segment& segment) const;
};

// The rows of one segment that match a filter.
struct Matches {
  Segment segment;
  Rows rows;
};
using Selection = std::vector<Matches>;

// In order of sequence, without the segments that have no match.
Selection select_all(Snapshot& snapshot, const Filter& filter);

// A mistake in the query is kInvalidArgument, with its position.
Status compile_query(Snapshot& snapshot, std::string_view query, QueryClock clock, Filter& filter);

}  // namespace epitaph
