// Events that the webhook has yet to accept.
#include "server/store/writer.h"

namespace epitaph {

bool Reader::has_due_event() {
  return sql_.number({"SELECT 1 FROM outbox WHERE due_us <= ? LIMIT 1", now_us()}).has_value();
}

void Writer::add_event(std::string_view id, std::string_view payload) {
  const int64_t now = now_us();
  sql_.run(
      {"INSERT INTO outbox (id, payload, time_us, due_us, attempts) VALUES (?, ?, ?, ?, 0) "
       "ON CONFLICT DO NOTHING",
       id, payload, now, now});
}

std::optional<EventRecord> Writer::claim_event(int64_t lease_us) {
  std::optional<EventRecord> event;
  sql_.run({"UPDATE outbox SET due_us = ?, attempts = attempts + 1 WHERE id = (SELECT id "
            "FROM outbox WHERE due_us <= ? ORDER BY due_us LIMIT 1 {|FOR UPDATE SKIP LOCKED}) "
            "RETURNING id, payload, time_us, attempts - 1",
            now_us() + lease_us, now_us()},
           [&](const sql::Row& row) {
             event = {row.text(0), row.text(1), row.number(2), row.number(3)};
           });
  return event;
}

void Writer::postpone_event(std::string_view id, int64_t wait_us) {
  sql_.run({"UPDATE outbox SET due_us = ? WHERE id = ?", now_us() + wait_us, id});
}

void Writer::remove_event(std::string_view id) {
  sql_.run({"DELETE FROM outbox WHERE id = ?", id});
}

}  // namespace epitaph
