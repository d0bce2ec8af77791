#include <fmt/core.h>

#include "schema/render/json_writer.h"
#include "schema/text/text.h"
#include "server/alerts/formats.h"

namespace epitaph {
namespace {

// Slack refuses a section of over 3,000 characters.
constexpr size_t kSectionBytes = 3000;

// In plain text, a name such as __libc_start_main or DB::Get is neither markup nor an emoji.
void put_section(JsonWriter& json, std::string_view text, bool is_plain) {
  if (text.empty()) return;
  json.object([&] {
    json.field("type", "section");
    json.key("text").object([&] {
      json.field("type", is_plain ? "plain_text" : "mrkdwn");
      json.field("text", shortened(text, kSectionBytes));
      json.key(is_plain ? "emoji" : "verbatim").raw(is_plain ? "false" : "true");
    });
  });
}

std::string links_of(const Event& event) {
  if (event.url.empty())
    return event.report.empty() ? ""
                                : fmt::format("`crashctl show {}`", event.report.substr(0, 12));
  if (event.report.empty()) return fmt::format("<{}|Open the dashboard>", for_chat(event.url));
  return fmt::format("<{}|Open the report>  ·  <{}|Open its group>", for_chat(event.url),
                     for_chat(event.group_url));
}

}  // namespace

std::string slack_message(const Event& event) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    // For notifications, which show no blocks.
    json.field("text", for_chat(shortened(event.summary, kSectionBytes)));
    json.key("unfurl_links").raw("false");
    json.key("blocks").array([&] {
      put_section(json, event.summary, true);
      put_section(json, event.details, true);
      put_section(json, links_of(event), false);
    });
  });
  return out;
}

}  // namespace epitaph
