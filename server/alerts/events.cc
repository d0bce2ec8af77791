#include "server/alerts/events.h"

#include "schema/render/json_writer.h"
#include "schema/render/names.h"

namespace epitaph {
namespace {

// Chat services read <...> as a link or a mention.
std::string for_chat(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return escaped;
}

}  // namespace

void announce(Writer& writer, const GroupRecord& group, const ReportRecord& report) {
  const bool regressed = group.state == GroupState::kRegressed;
  const char* event = regressed ? "group.regressed" : "group.new";
  const std::string id = report.id + (regressed ? "-regressed" : "-new");
  std::string payload;
  JsonWriter json(payload);
  json.object([&] {
    json.field("id", id);
    json.field("event", event);
    json.field("text",
               for_chat(fmt::format("{} in {}: {} (crashctl show {})",
                                    regressed ? "Regression" : "New crash", report[Field::kService],
                                    group.title, report.id.substr(0, 12))));
    json.field("group", group.id);
    json.field("title", group.title);
    json.field("resolved_in", group.resolved_in);
    json.field("report", report.id);
    json.field("time", rfc3339(report.time_us));
    json.field("service", report[Field::kService]);
    json.field("release", report[Field::kRelease]);
    json.field("host", report[Field::kHost]);
  });
  writer.add_event(id, payload);
}

}  // namespace epitaph
