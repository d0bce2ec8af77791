// An event as each kind of destination takes it. `report` is the event's own, which has passed
// check_report(), or null if it has none or that has expired.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "server/alerts/events.h"

namespace epitaph {

namespace v1 {
class Report;
}

// For an incoming webhook.
std::string slack_message(const Event& event);

// Under Sentry's limit of 1 MB for an event.
std::string sentry_envelope(const Event& event, const v1::Report* report);
// How long the header X-Sentry-Rate-Limits asks for no more errors.
std::chrono::seconds sentry_pause(std::string_view rate_limits);

// A ResourceLogs of OTLP, in JSON, and the request that carries some.
std::string otlp_logs(const Event& event, const v1::Report* report);
std::string otlp_request(std::span<const std::string> logs);
// How many records a successful response says were rejected, which must not be sent again.
int64_t otlp_rejected(std::string_view response);

// "SIGSEGV", the class of an exception, or else the kind of the report.
std::string error_type(const Event& event, const v1::Report* report);

}  // namespace epitaph
