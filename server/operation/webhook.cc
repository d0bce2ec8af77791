#include "server/operation/webhook.h"

#include <spdlog/spdlog.h>

#include "server/operation/http_client.h"

namespace epitaph {
namespace {

constexpr std::chrono::seconds kTimeout{15};
// How long an event belongs to the server that is posting it, should that die.
constexpr int64_t kLeaseUs = 30 * kSecondUs;
constexpr int64_t kLongestPauseUs = 600 * kSecondUs;

// Asking first spares an idle server a write every time.
std::optional<EventRecord> claim(Store& store) {
  bool is_due = false;
  if (!store.read([&](Reader& reader) { is_due = reader.has_due_event(); }) || !is_due) return {};
  std::optional<EventRecord> event;
  const auto claimed = store.write([&](Writer& writer) { event = writer.claim_event(kLeaseUs); });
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
    const auto recorded = store.write([&](Writer& writer) {
      if (retry) {
        writer.postpone_event(
            event->id,
            std::min(kSecondUs << std::min<int64_t>(event->attempts, 10), kLongestPauseUs));
      } else {
        writer.remove_event(event->id);
      }
    });
    if (!sent || !recorded) return;
  }
}

}  // namespace epitaph
