#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "server/api/status.h"
#include "server/store/reader.h"

namespace epitaph {

// Where a listing stands. Its later pages see the reports and the clock that the first one saw.
struct Cursor {
  using SortKey = std::array<int64_t, 3>;

  int64_t now_us = 0;
  Moment moment;
  SortKey last = {INT64_MAX, INT64_MAX, INT64_MAX};  // of the last row given out
  // For following: what arrived up to here has been given out. It trails `moment`.
  Moment followed;

  std::string token() const;
  // An empty token leaves it as it is.
  Status resume(std::string_view token);
};

// The reports that had arrived by the moment. If no other has, that is everything, which counts
// sooner.
Filter arrived_by(Reader& reader, const Moment& moment);

// The request's limit, or the default in place of zero, and no more than the most.
inline size_t bounded(uint32_t limit, size_t by_default, size_t most) {
  return limit == 0 ? by_default : limit < most ? limit : most;
}

}  // namespace epitaph
