// Where events go: what --alerts and --webhook say.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "server/alerts/events.h"
#include "server/store/records.h"

namespace epitaph {

struct Destination {
  enum Kind { kWebhook, kSlack, kSentry, kOtlp };

  std::string name;
  Kind kind = kWebhook;
  // These two are secret.
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  // It takes this many alerts at once, and then one in each interval. Zero means no limit.
  int64_t burst = 10;
  int64_t interval_us = 60 * kSecondUs;
  std::set<EventType> unlimited = {EventType::kReport};
};

// A route of the file, for one of its destinations.
struct Route {
  std::string query;
  Destination destination;
  std::set<EventType> events;
  int64_t spike_crashes = 10;
  double spike_factor = 5;
  int64_t spike_window_us = kHourUs;
  // Longer than from one heartbeat to the next, which is all that a server's own outage takes.
  int64_t coverage_wait_us = 360 * kSecondUs;
};

struct AlertSettings {
  std::vector<Destination> destinations;
  std::vector<Route> routes;
  std::string dashboard;  // its URL without the last slash, or empty
};

// The error names the line and the fix, and repeats no secret. ${NAME} is read from the
// environment.
Result<AlertSettings> parse_alerts(std::string_view text);

// The short form: one destination for every alert.
Result<> add_webhook(AlertSettings& settings, const std::string& url);

}  // namespace epitaph
