#include "server/operation/alerting.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "schema/text/text.h"
#include "server/alerts/routing.h"
#include "server/operation/repeat.h"

namespace epitaph {

using namespace std::chrono_literals;

void Alerting::start(AlertSettings settings) {
  stop();
  settings_ = std::move(settings);
  threads_.push_back(repeat(500ms, std::bind_front(&Alerting::route, this)));
  threads_.push_back(repeat(1h, [this](const auto&) { clear_up(); }));
  const CoverageWatch coverage(settings_);
  threads_.push_back(repeat(std::chrono::milliseconds(coverage.period_us() / 1000),
                            [this, watch = coverage](const auto&) mutable {
                              const auto check = std::bind_front(&CoverageWatch::check, &watch);
                              if (!decide_once(store_, check)) watch.start_over();
                            }));
  for (const Destination& destination : settings_.destinations) {
    for (const char* outcome : {"sent", "failed", "dropped"}) count_(destination.name, outcome, 0);
    threads_.push_back(
        repeat(500ms, [sender = Sender(store_, destination, settings_.dashboard, count_)](
                          const auto& stop) mutable { sender.send_due(stop); }));
  }
}

// A request takes a moment to give up, so all are told before any is waited for.
void Alerting::stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
}

void Alerting::route(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto made =
        decide_once(store_, [&](Reader& reader) { return route_reports(reader, settings_); });
    if (made && made->routed.empty()) return;
    const std::string trouble = made ? fmt::format("{}", fmt::join(made->warnings, "; "))
                                     : "reports wait to be routed: " + made.error().message;
    if (std::exchange(trouble_, trouble) != trouble && !trouble.empty())
      spdlog::error("alerts: {}", for_terminal(trouble));
    if (!made || made->routed.size() < kReportsRoutedAtOnce) return;
  }
}

void Alerting::clear_up() {
  const int64_t cutoff = now_us() - kEventsKeptUs;
  std::map<std::string, size_t> dropped;
  const auto written = store_.write([&](Writer& writer) {
    AlertWriter alerts(writer);
    alerts.remove_marks_before(cutoff);
    for (const auto& [name, backlog] : alerts.backlogs()) {
      if (std::ranges::count(settings_.destinations, name, &Destination::name) == 0)
        dropped[name] = alerts.remove_events_before(name, cutoff);
    }
  });
  if (!written) return;
  for (const auto& [name, count] : dropped) {
    spdlog::warn("events wait for {}, which is no destination; {} were a week old, and are dropped",
                 name, count);
    count_(name, "dropped", count);
  }
}

}  // namespace epitaph
