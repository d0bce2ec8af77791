#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/api/status.h"
#include "server/query/syntax.h"
#include "server/query/times.h"
#include "server/store/reader.h"

namespace epitaph {

// What a query asks for.
struct Search {
  explicit Search(QueryClock query_clock) : clock(query_clock) {}

  Filter filter() const { return in_range && at_any_time; }

  QueryClock clock;
  // The time range that holds for the whole query, [since_us, until_us), and all the rest of it.
  std::optional<int64_t> since_us;
  std::optional<int64_t> until_us;
  Filter in_range;
  Filter at_any_time;
  Filter new_groups;  // what "is:new" means in this query
};

// For any request that has a query.
QueryClock clock_of(const auto& request, int64_t now = now_us()) {
  return {now, request.time_zone(), request.utc_offset_seconds()};
}

// A mistake in the query is kInvalidArgument, with its position.
Status compile_query(Reader& reader, std::string_view query, Search& search);
// The same, for a tree that was made from the query's.
Status compile_query(Reader& reader, std::string_view query, ParsedQuery parsed, Search& search);

}  // namespace epitaph
