// Deciding on events. That only reads, so a slow query holds up no upload.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/alerts/settings.h"
#include "server/store/outbox.h"
#include "server/store/store.h"

namespace epitaph {

// What was decided from one moment of the store.
struct Decisions {
  std::vector<int64_t> routed;  // report numbers
  std::vector<PendingEvent> events;
  std::map<std::string, std::optional<AlertMark>> marks;  // nothing removes one
  std::vector<std::string> warnings;

  void send(const Destination& destination, const Event& event);
};

// Stores what `decide` gives, all or nothing. It is dropped if another server has stored its own
// meanwhile, so no two decide on the same thing.
Result<Decisions> decide_once(Store& store, const std::function<Decisions(Reader&)>& decide);

// For a mark of the route about one group or service.
std::string mark_key(const Route& route, EventType type, std::string_view subject);

// Takes this many reports from the queue at most.
inline constexpr size_t kReportsRoutedAtOnce = 1000;
Decisions route_reports(Reader& reader, const AlertSettings& settings);

// Notices the services that are no longer covered. For one thread.
class CoverageWatch {
 public:
  // The settings outlive it.
  explicit CoverageWatch(const AlertSettings& settings) : settings_(settings) {}

  // How often check() should be called.
  int64_t period_us() const;
  Decisions check(Reader& reader);
  // After a time in which heartbeats may not have been stored.
  void start_over() { noticed_us_.clear(); }

 private:
  const AlertSettings& settings_;
  // By mark. It is not stored, since a server's own outage makes every handler silent.
  std::map<std::string, int64_t> noticed_us_;
};

}  // namespace epitaph
