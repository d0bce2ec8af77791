// Events that their destinations have yet to accept.
#include "server/store/outbox.h"

#include <algorithm>

namespace epitaph {

using sql::Row;

bool AlertReader::has_due_event(std::string_view destination, bool limited) {
  return sql_
      .number({"SELECT 1 FROM outbox WHERE destination = ? AND limited = ? AND due_us <= ? LIMIT 1",
               destination, limited, now_us()})
      .has_value();
}

std::map<std::string, Backlog> AlertReader::backlogs() {
  std::map<std::string, Backlog> found;
  sql_.run("SELECT destination, count(*), min(time_us) FROM outbox GROUP BY destination",
           [&](const Row& row) { found[row.text(0)] = {row.number(1), row.number(2)}; });
  return found;
}

void AlertWriter::add_events(std::span<const PendingEvent> events) {
  std::vector<sql::Values> rows;
  int64_t time_us = now_us() - std::ssize(events);
  for (const PendingEvent& event : events) {
    ++time_us;
    rows.push_back({event.id, event.payload, time_us, time_us, int64_t{0}, event.destination,
                    int64_t{event.limited}});
  }
  sql_.insert("outbox (id, payload, time_us, due_us, attempts, destination, limited)", rows,
              "ON CONFLICT DO NOTHING");
}

std::vector<PendingEvent> AlertWriter::claim_events(std::string_view destination, bool limited,
                                                    size_t limit, int64_t lease_us) {
  std::vector<PendingEvent> events;
  sql_.run({"UPDATE outbox SET due_us = ? WHERE id {IN|= ANY (ARRAY} (SELECT id FROM outbox "
            "WHERE destination = ? AND limited = ? AND due_us <= ? ORDER BY due_us LIMIT ? "
            "{|FOR UPDATE SKIP LOCKED)}) RETURNING id, payload, time_us, attempts",
            now_us() + lease_us, destination, limited, now_us(), limit},
           [&](const Row& row) {
             events.push_back({std::string(destination), limited, row.text(0), row.text(1),
                               row.number(2), row.number(3)});
           });
  std::ranges::sort(events, {}, &PendingEvent::time_us);
  return events;
}

void AlertWriter::release_events(const std::vector<std::string>& ids) {
  sql_.run_for_list("UPDATE outbox SET due_us = time_us WHERE id IN (?)", ids);
}

void AlertWriter::postpone_event(std::string_view id, int64_t wait_us) {
  sql_.run({"UPDATE outbox SET due_us = ?, attempts = attempts + 1 WHERE id = ?",
            now_us() + wait_us, id});
}

void AlertWriter::remove_events(const std::vector<std::string>& ids) {
  sql_.run_for_list("DELETE FROM outbox WHERE id IN (?)", ids);
}

size_t AlertWriter::remove_events_before(std::string_view destination, int64_t time_us) {
  return sql_
      .numbers({"DELETE FROM outbox WHERE destination = ? AND time_us < ? RETURNING time_us",
                destination, time_us})
      .size();
}

}  // namespace epitaph
