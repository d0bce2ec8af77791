#include "server/alerts/events.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "schema/render/json_writer.h"
#include "schema/text/text.h"
#include "server/grouping/signature.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

constexpr size_t kMostSummarized = 10;
constexpr size_t kSummarizedBytes = 240;

// Receivers rely on these, so they are there even when empty.
constexpr auto kAlways =
    std::to_array<std::pair<const char*, std::string Event::*>>({{"id", &Event::id},
                                                                 {"summary", &Event::summary},
                                                                 {"group", &Event::group},
                                                                 {"title", &Event::title},
                                                                 {"report", &Event::report},
                                                                 {"service", &Event::service}});
constexpr auto kTexts = std::to_array<std::pair<const char*, std::string Event::*>>(
    {{"release", &Event::release},
     {"host", &Event::host},
     {"pod", &Event::pod},
     {"namespace", &Event::pod_namespace},
     {"node", &Event::node},
     {"kind", &Event::kind},
     {"cause", &Event::cause},
     {"resolved_in", &Event::resolved_in},
     {"owner", &Event::owner},
     {"ticket", &Event::ticket},
     {"details", &Event::details},
     {"url", &Event::url},
     {"group_url", &Event::group_url}});
constexpr auto kNumbers = std::to_array<std::pair<const char*, int64_t Event::*>>(
    {{"crashes", &Event::crashes}, {"hosts", &Event::hosts}, {"handlers", &Event::handlers}});

std::string chat_text(const Event& event) {
  std::string text = event.summary;
  if (!event.report.empty()) text += fmt::format(" (crashctl show {})", event.report.substr(0, 12));
  for (const std::string* line : {&event.details, &event.url}) {
    if (!line->empty()) text += '\n' + *line;
  }
  return for_chat(text);
}

}  // namespace

std::string to_json(const Event& event, std::span<const std::string> parts) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    json.field("event", name_of(event.type));
    for (const auto& [name, member] : kAlways) json.key(name).text(event.*member);
    json.time("time", event.time_us);
    for (const auto& [name, member] : kTexts) json.field(name, event.*member);
    for (const auto& [name, member] : kNumbers) json.field(name, event.*member);
    json.field("text", chat_text(event));
    if (!parts.empty()) json.key("events").raw(fmt::format("[{}]", fmt::join(parts, ",")));
  });
  return out;
}

Event event_from_json(std::string_view json) {
  const auto object = nlohmann::json::parse(json, nullptr, false);
  Event event;
  if (!object.is_object()) return event;
  const auto* name = std::ranges::find(kEventNames, object.value("event", ""));
  if (name != kEventNames.end()) event.type = static_cast<EventType>(name - kEventNames.begin());
  for (const auto& [key, member] : kAlways) event.*member = object.value(key, "");
  for (const auto& [key, member] : kTexts) event.*member = object.value(key, "");
  for (const auto& [key, member] : kNumbers) event.*member = object.value(key, int64_t{0});
  // An event that version 0.1.0 left in the outbox has neither.
  event.time_us = object.value("time_us", now_us());
  if (event.summary.empty()) event.summary = object.value("text", "");
  return event;
}

Event summary_of(std::span<const Event> events, const std::string& dashboard) {
  Event summary{.type = EventType::kSummary, .url = dashboard.empty() ? "" : dashboard + "/"};
  std::string ids;
  std::array<int64_t, kEventNames.size()> by_type{};
  std::vector<const Event*> gravest;
  for (const Event& event : events) {
    ids += event.id;
    summary.time_us = std::max(summary.time_us, event.time_us);
    ++by_type.at(static_cast<size_t>(event.type));
    gravest.push_back(&event);
  }
  std::vector<std::string> counts;
  for (size_t type = 0; type < by_type.size(); ++type) {
    if (by_type[type]) counts.push_back(fmt::format("{} {}", by_type[type], kEventNames[type]));
  }
  summary.id = id_from(ids) + "-summary";
  summary.title = summary.summary =
      fmt::format("{} more alerts: {}", events.size(), fmt::join(counts, ", "));

  // A whole service without coverage comes before any one group.
  std::ranges::stable_sort(gravest, std::greater(), [](const Event* event) {
    return std::pair(event->type == EventType::kCoverageStopped, event->crashes);
  });
  gravest.resize(std::min(gravest.size(), kMostSummarized));
  std::vector<std::string> lines;
  for (const Event* event : gravest) {
    lines.push_back(shortened(event->summary, kSummarizedBytes));
    if (event->crashes > 1) lines.back() += fmt::format(" ({} crashes)", event->crashes);
  }
  if (events.size() > lines.size())
    lines.push_back(fmt::format("and {} more", events.size() - lines.size()));
  summary.details = fmt::format("{}", fmt::join(lines, "\n"));
  return summary;
}

std::string id_from(std::string_view text) {
  const uint64_t first = stable_hash(text);
  return fmt::format("{:016x}{:016x}", first, stable_hash(text, first));
}

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string place_of(const Event& event) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) parts.push_back(fmt::format("{} {}", name, for_terminal(value)));
  };
  add("pod", event.pod);
  add("namespace", event.pod_namespace);
  add("node", event.node);
  if (event.host != event.pod && event.host != event.node) add("host", event.host);
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string for_chat(std::string_view text) {
  return absl::StrReplaceAll(std::string(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace epitaph
