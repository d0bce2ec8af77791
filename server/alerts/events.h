// What destinations are told. The outbox holds each event as the JSON that a webhook gets.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace epitaph {

// Of two that one crash gives rise to, the earlier says more.
enum class EventType {
  kNewGroup,
  kRegression,
  kFirstInService,
  kFirstInRelease,
  kSpike,
  kCoverageStopped,
  kCoverageResumed,
  kReport,  // this is no alert, and no route can ask for those after it
  kSummary,
  kTest,
};
inline constexpr auto kEventNames = std::to_array<std::string_view>(
    {"group.new", "group.regressed", "group.service", "group.release", "group.spike",
     "coverage.stopped", "coverage.resumed", "report", "summary", "test"});

inline std::string_view name_of(EventType type) {
  return kEventNames.at(static_cast<size_t>(type));
}

// Whatever is not known is empty or zero.
struct Event {
  EventType type = EventType::kTest;
  std::string id;
  int64_t time_us = 0;
  std::string summary;  // one line for people
  std::string details;  // further lines
  std::string url;
  std::string group_url;

  std::string group;
  std::string title;
  std::string resolved_in;
  std::string owner;
  std::string ticket;
  std::string report;
  std::string kind;
  std::string cause;

  std::string service;
  std::string release;
  std::string host;
  std::string pod;
  std::string pod_namespace;
  std::string node;

  int64_t crashes = 0;
  int64_t hosts = 0;
  int64_t handlers = 0;

  // Whether it stands for its report, and not for many or for none.
  bool is_one_crash() const {
    return type <= EventType::kFirstInRelease || type == EventType::kReport;
  }
};

// `parts` are the events that a summary stands for, as JSON.
std::string to_json(const Event& event, std::span<const std::string> parts = {});
Event event_from_json(std::string_view json);

// One event in place of several.
Event summary_of(std::span<const Event> events, const std::string& dashboard);

// 32 hex digits that depend on the text alone.
std::string id_from(std::string_view text);

// "3 crashes"
std::string counted(int64_t count, std::string_view one, std::string_view many);
// "pod checkout-0, namespace shop, node n1"
std::string place_of(const Event& event);
// Chat services read <...> as a link or a mention.
std::string for_chat(std::string_view text);

}  // namespace epitaph
