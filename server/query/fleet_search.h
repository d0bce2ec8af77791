#pragma once

#include <string_view>

#include "server/query/compile.h"

namespace epitaph {

// What a query asks of the fleet.
struct FleetSearch {
  int64_t now_us = 0;
  int64_t since_us = 0;  // the range of the rates, which ends no later than now
  int64_t until_us = 0;
  Filter watches;
  Filter crashes;  // at any time
  // Process time is kept by service, release and namespace alone.
  bool has_rates = true;
};

Status compile_fleet_query(Reader& reader, std::string_view query, const QueryClock& clock,
                           FleetSearch& search);

}  // namespace epitaph
