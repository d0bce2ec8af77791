#include "server/alerts/routing.h"

#include <fmt/core.h>

namespace epitaph {

void Decisions::send(const Destination& destination, const Event& event) {
  events.push_back({destination.name, !destination.unlimited.contains(event.type),
                    destination.name + '/' + event.id, to_json(event)});
}

Result<Decisions> decide_once(Store& store, const std::function<Decisions(Reader&)>& decide) {
  constexpr std::string_view kTurn = "turn";
  Decisions made;
  int64_t turn = 0;
  Result<> done = store.read([&](Reader& reader) {
    turn = AlertReader(reader).mark(kTurn).value_or(AlertMark()).amount;
    made = decide(reader);
  });
  if (done && (!made.routed.empty() || !made.marks.empty())) {
    done = store.write([&](Writer& writer) {
      AlertWriter alerts(writer);
      if (!alerts.advance_mark(kTurn, turn)) return;
      alerts.dequeue(made.routed);
      alerts.add_events(made.events);
      for (const auto& [key, mark] : made.marks)
        mark ? alerts.set_mark(key, *mark) : alerts.remove_mark(key);
    });
  }
  if (!done) return done.error();
  return made;
}

std::string mark_key(const Route& route, EventType type, std::string_view subject) {
  return fmt::format("{} {} {}", name_of(type), route.destination.name,
                     id_from(fmt::format("{} {} {} {}\n{}", route.spike_crashes, route.spike_factor,
                                         route.spike_window_us, route.query, subject)));
}

}  // namespace epitaph
