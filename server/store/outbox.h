// What alerts keep in the store. A report waits in a queue until the routes have seen it. The
// events that they make of it wait in the outbox until their destinations have accepted them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "server/store/writer.h"

namespace epitaph {

// Why a report is in the queue. The numbers are stored.
enum class Arrival { kMoreCrashes = 0, kKnownGroup = 1, kNewGroup = 2, kRegression = 3 };

// Something that the routes must remember, such as a spike that they have announced.
struct AlertMark {
  int64_t time_us = 0;
  int64_t amount = 0;
};

// Some of one group's reports.
struct GroupPart {
  std::string group;
  std::optional<std::string> service;
  std::optional<std::string> release;  // only with a service
  int64_t since_us = INT64_MIN;
  int64_t before_us = INT64_MAX;

  auto operator<=>(const GroupPart&) const = default;
};
using GroupParts = std::set<GroupPart>;

struct Spread {
  int64_t crashes = 0;
  int64_t hosts = 0;
  int64_t services = 0;
};

struct PendingEvent {
  std::string destination;
  bool limited = false;  // by the destination's rate
  std::string id;        // unique in the whole outbox
  std::string payload;
  int64_t time_us = 0;
  int64_t refusals = 0;
};

struct Backlog {
  int64_t events = 0;
  int64_t oldest_us = 0;
};

// A part of its Reader's transaction.
class AlertReader {
 public:
  explicit AlertReader(Reader& reader) : sql_(reader.sql_) {}

  // The first in the queue, by report number.
  std::map<int64_t, Arrival> queued(size_t limit);
  // Those of the numbers that exist and match, in order and without their annotations.
  std::vector<ReportRecord> matching(const std::vector<int64_t>& numbers, const Filter& filter);

  // These ask about many parts at once, since a filter on stacks is costly for each statement. They
  // leave out the parts that have no match.
  // Those with a match that has been through the queue, or came while there was none.
  GroupParts routed(const Filter& filter, const GroupParts& parts);
  std::map<GroupPart, int64_t> first_times(const Filter& filter, const GroupParts& parts);
  std::map<GroupPart, int64_t> crashes(const Filter& filter, const GroupParts& parts);
  std::map<GroupPart, Spread> spreads(const Filter& filter, const GroupParts& parts);

  // For each service, when its last watch ended that had lasted this long.
  std::map<std::string, int64_t> long_watches_ended(const Filter& filter, int64_t least_us);

  std::optional<AlertMark> mark(std::string_view key);

  bool has_due_event(std::string_view destination, bool limited);
  // By destination.
  std::map<std::string, Backlog> backlogs();

 protected:
  sql::Connection& sql_;
};

class AlertWriter : public AlertReader {
 public:
  explicit AlertWriter(Writer& writer) : AlertReader(writer) {}

  // A report that is in the queue keeps its reason.
  void enqueue(const std::map<int64_t, Arrival>& reports);
  void dequeue(const std::vector<int64_t>& numbers);

  void set_mark(std::string_view key, const AlertMark& mark);
  // Adds one to the mark's amount. False if that is no longer `amount`, which is zero at first.
  bool advance_mark(std::string_view key, int64_t amount);
  void remove_mark(std::string_view key);
  void remove_marks_before(int64_t time_us);

  // They are due now, in this order.
  void add_events(std::span<const PendingEvent> events);
  // Those that are due first, oldest first. No one else is given them for `lease_us`.
  std::vector<PendingEvent> claim_events(std::string_view destination, bool limited, size_t limit,
                                         int64_t lease_us);
  // Ends the lease. They keep their places.
  void release_events(const std::vector<std::string>& ids);
  // Counts a refusal.
  void postpone_event(std::string_view id, int64_t wait_us);
  void remove_events(const std::vector<std::string>& ids);
  // Returns how many there were.
  size_t remove_events_before(std::string_view destination, int64_t time_us);
};

}  // namespace epitaph
