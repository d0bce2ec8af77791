#include "server/operation/webhook.h"

#include <spdlog/spdlog.h>

#include "server/operation/http_client.h"

namespace epitaph {
namespace {

constexpr std::chrono::seconds kTimeout{15};
// How long an event belongs to the server that is posting it, should that die.
constexpr int64_t kLeaseUs = 30 * kSecondUs;
constexpr int64_t kLongestPauseUs = 600 * kSecondUs;

struct Event {
  std::string id;
  std::string payload;
  int64_t time_us = 0;
  int64_t attempts = 0;
};

std::optional<Event> next_due(Snapshot& snapshot) {
  std::optional<Event> event;
  snapshot.sql().run(
      "SELECT id, payload, time_us, attempts FROM outbox WHERE due_us <= ?1 ORDER BY due_us LIMIT "
      "1",
      {now_us()}, [&](const sql::Row& row) {
        event = {row.text(0), row.text(1), row.number(2), row.number(3)};
      });
  return event;
}

void put_off(Edit& edit, const Event& event, int64_t wait_us) {
  edit.sql().run("UPDATE outbox SET due_us = ?2, attempts = ?3 WHERE id = ?1",
                 {event.id, now_us() + wait_us, event.attempts + 1});
}

std::optional<Event> claim(Store& store) {
  std::optional<Event> event;
  if (!store.read([&](Snapshot& snapshot) { event = next_due(snapshot); }) || !event) return {};
  const auto claimed = store.write([&](Edit& edit) {
    event = next_due(edit);
    if (event) put_off(edit, *event, kLeaseUs);
  });
  return claimed ? event : std::nullopt;
}

}  // namespace

void deliver_events(Store& store, const std::string& url, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto event = claim(store);
    if (!event) return;
    const auto sent = send_request({url, event->payload, kTimeout}, stop);
    const bool retry = !sent && now_us() - event->time_us < kDayUs;
    if (!sent) {
      spdlog::warn("the webhook did not take event {}: {}; {}", event->id, sent.error().message,
                   retry ? "it will be sent again" : "giving up after a day");
    }
    const auto recorded = store.write([&](Edit& edit) {
      if (retry) {
        put_off(edit, *event,
                std::min(kSecondUs << std::min<int64_t>(event->attempts, 10), kLongestPauseUs));
      } else {
        edit.sql().run("DELETE FROM outbox WHERE id = ?1", {event->id});
      }
    });
    if (!sent || !recorded) return;
  }
}

}  // namespace epitaph
