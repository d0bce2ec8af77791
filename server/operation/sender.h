// Posting the outbox's events to their destination.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "schema/base/deadline.h"
#include "server/alerts/settings.h"
#include "server/store/outbox.h"
#include "server/store/store.h"

namespace epitaph {

// An event is given up this long after it was made, if its destination refuses it or is gone.
inline constexpr int64_t kEventsKeptUs = 7 * kDayUs;

// Takes a destination's name, "sent", "failed" or "dropped", and a number of events.
using CountEvents = std::function<void(const std::string&, const char*, size_t)>;

// For one thread. Servers that share a store do not post the same event.
class Sender {
 public:
  Sender(Store& store, Destination destination, std::string dashboard, CountEvents count)
      : store_(store),
        destination_(std::move(destination)),
        dashboard_(std::move(dashboard)),
        count_(std::move(count)) {}

  // Until none is due, or the destination fails or asks for a pause.
  void send_due(const std::stop_token& stop);

 private:
  struct Outcomes;

  std::string rate_key() const { return "rate " + destination_.name; }
  int64_t allowance(AlertReader& alerts) const;
  std::vector<PendingEvent> claim();
  Result<std::string> body_of(std::span<const PendingEvent> events);
  bool post(std::span<const PendingEvent> events, const std::stop_token& stop, Outcomes& outcomes);
  bool record(const Outcomes& outcomes, std::span<const PendingEvent> claimed);
  void note_trouble(const std::string& trouble);

  Store& store_;
  Destination destination_;
  std::string dashboard_;
  CountEvents count_;
  Deadline paused_until_ = Deadline::after({});
  int failures_ = 0;     // in a row, of a destination that is away
  std::string trouble_;  // as last logged
};

// Posts an event of the type "test" at once.
Result<> send_test_event(const Destination& destination, const std::string& dashboard);

}  // namespace epitaph
