// The fleet by service and release, for the API, the metrics and whatever else needs to know.
#pragma once

#include <vector>

#include "server/query/fleet_search.h"
#include "server/query/rates.h"

namespace epitaph {

struct ReleaseHealth {
  ReleaseName name;
  Coverage coverage;
  int64_t heard_us = 0;  // also where every watch has ended
  // These are zero unless the search has rates.
  Exposure exposure;
  Exposure others;  // of the same service's other releases together
  int64_t counted_since_us = 0;
};

// Each release that has a watch now, or has run in the search's range. Those with watches that are
// silent, idle or backlogged come first, and then those with the most processes.
std::vector<ReleaseHealth> survey_fleet(Reader& reader, const FleetSearch& search);

}  // namespace epitaph
