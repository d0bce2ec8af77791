#include "server/operation/alert_metrics.h"

#include <algorithm>

#include "server/store/outbox.h"

namespace epitaph {
namespace {

constexpr size_t kMostServices = 200;
constexpr const char* kOthers = "(other)";

ValueCounts crashes_by_service(Reader& reader, int64_t since_us) {
  const Filter filter = Filter::since(since_us) && !Filter::field(Field::kKind, {"snapshot"});
  Counts counts = reader.count({.filter = filter, .keys = {"service"}});
  return counts.values.empty() ? ValueCounts() : std::move(counts.values[0]);
}

}  // namespace

// Counts over windows stay right when a service gains or loses its label, which a counter would
// not.
std::vector<Gauge> service_gauges(Reader& reader) {
  const int64_t now = now_us();
  ValueCounts lately = crashes_by_service(reader, now - kHourUs / 4);
  std::vector<std::tuple<uint64_t, uint64_t, std::string>> ranked;
  for (const auto& [service, in_day] : crashes_by_service(reader, now - kDayUs))
    ranked.emplace_back(lately[service], in_day, service);
  std::ranges::sort(ranked, std::greater());

  std::map<std::pair<std::string, std::string>, uint64_t> sums;
  for (size_t rank = 0; rank < ranked.size(); ++rank) {
    const auto& [in_minutes, in_day, service] = ranked[rank];
    const std::string label = rank < kMostServices ? service : kOthers;
    sums[{label, "15m"}] += in_minutes;
    sums[{label, "1d"}] += in_day;
  }
  std::vector<Gauge> gauges;
  gauges.reserve(sums.size());
  for (const auto& [labels, crashes] : sums) {
    gauges.push_back({"epitaph_service_crashes",
                      "Crashes in the window that ends now.",
                      static_cast<double>(crashes),
                      {{"service", labels.first}, {"window", labels.second}}});
  }
  return gauges;
}

std::vector<Gauge> backlog_gauges(Reader& reader) {
  std::vector<Gauge> gauges;
  for (const auto& [name, backlog] : AlertReader(reader).backlogs()) {
    gauges.push_back({"epitaph_alert_events_pending",
                      "Events that the destination has yet to accept.",
                      static_cast<double>(backlog.events),
                      {{"destination", name}}});
    gauges.push_back({"epitaph_alert_events_oldest_seconds",
                      "How long the oldest of them has waited.",
                      static_cast<double>(now_us() - backlog.oldest_us) / kSecondUs,
                      {{"destination", name}}});
  }
  std::ranges::stable_sort(gauges, {}, [](const Gauge& gauge) { return std::string(gauge.name); });
  return gauges;
}

}  // namespace epitaph
