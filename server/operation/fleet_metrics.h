#pragma once

#include <prometheus/client_metric.h>

#include <vector>

#include "server/store/reader.h"

namespace epitaph {

struct Gauge {
  const char* name;
  const char* help;
  double value;
  std::vector<prometheus::ClientMetric::Label> labels;
};

// Coverage and the last day's rates, for a bounded number of releases and for the rest together.
// Those of one name are adjacent.
std::vector<Gauge> fleet_gauges(Reader& reader);

}  // namespace epitaph
