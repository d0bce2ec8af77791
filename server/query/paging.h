#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/api/status.h"
#include "server/store/shards.h"

namespace epitaph {

// Where a listing stands. Its later pages see the reports and the clock that the first one saw.
struct Cursor {
  int64_t now_us = 0;
  Frontier frontier;
  // The sort key of the last row given out. Rows come in descending order of both.
  int64_t rank = INT64_MAX;
  int64_t tie = INT64_MAX;

  std::string token() const;
  // An empty token leaves it as it is. Any other must be for as many shards as it has.
  Status resume(std::string_view token);
};

// The request's limit, or the default in place of zero, and no more than the most.
inline size_t bounded(uint32_t limit, size_t by_default, size_t most) {
  return limit == 0 ? by_default : limit < most ? limit : most;
}

}  // namespace epitaph
