// Gauges for Prometheus's alert rules. Those of one name are adjacent.
#pragma once

#include "server/operation/fleet_metrics.h"

namespace epitaph {

// Recent crashes, for a bounded number of services and for the rest together.
std::vector<Gauge> service_gauges(Reader& reader);

// What waits for each destination.
std::vector<Gauge> backlog_gauges(Reader& reader);

}  // namespace epitaph
