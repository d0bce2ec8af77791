// Which of a route's new reports are worth an alert.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/alerts/routing.h"

namespace epitaph {

struct RoutedReport {
  const ReportRecord& report;
  Arrival arrival;
  const GroupRecord& group;
};

struct Alert {
  EventType type;
  ReportRecord report;
  GroupPart counted;
  std::string scope;  // what follows the count in a sentence: " in this release"
  Spread spread;
};

// The past that it compares with is only what the route's `filter` matches: a crash that is known
// in staging can still be a first in production. Its marks go into `decisions`.
std::vector<Alert> detect(AlertReader& past, const Route& route, const Filter& filter,
                          std::span<const RoutedReport> reports, Decisions& decisions);

}  // namespace epitaph
