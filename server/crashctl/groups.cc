// crashctl groups, group and stats
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "epitaph/v1/query.pb.h"
#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

constexpr uint32_t kPageRows = 1000;

std::string state_of(const v1::Group& group) {
  return lower_case(v1::Group::State_Name(group.state()));
}

std::string trend_of(const google::protobuf::RepeatedField<uint64_t>& counts) {
  return sparkline({counts.data(), static_cast<size_t>(counts.size())});
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

void write_texts(JsonWriter& json, const char* key, const auto& texts) {
  json.key(key).array([&] {
    for (const std::string& text : texts) json.text(text);
  });
}

void write_objects(JsonWriter& json, const char* key, const auto& items, auto write_members) {
  json.key(key).array([&] {
    for (const auto& item : items) json.object([&] { write_members(item); });
  });
}

void write_members(JsonWriter& json, const v1::Group& group) {
  json.field("id", group.id());
  json.field("group", group.id());
  json.field("title", group.title());
  json.field("state", state_of(group));
  json.field("resolved_in", group.resolved_in());
  if (group.ignored_until_us()) json.field("ignored_until", rfc3339(group.ignored_until_us()));
  json.field("owner", group.owner());
  json.field("ticket", group.ticket());
  json.field("note_count", group.note_count());
  json.key("count").number(group.count());
  json.key("total").number(group.total());
  if (group.count() > 0) {
    json.field("first_seen", rfc3339(group.first_seen_us()));
    json.field("last_seen", rfc3339(group.last_seen_us()));
  }
  json.field("first_ever", rfc3339(group.first_ever_us()));
  json.field("first_release", group.first_release());
  json.field("first_service", group.first_service());
  json.key("new").raw(group.is_new() ? "true" : "false");
  json.key("hosts").number(group.hosts());
  write_texts(json, "services", group.services());
  write_texts(json, "signature", group.signature());
  json.field("latest_report", group.latest_report());
}

std::string json_object(auto write) {
  std::string text;
  JsonWriter json(text);
  json.object([&] { write(json); });
  return text;
}

void add_row(Table& table, const v1::Group& group) {
  std::string services = group.services().empty() ? "" : group.services(0);
  if (group.service_count() > 1) services += fmt::format(" +{}", group.service_count() - 1);
  table.add({group.id().substr(0, 8), std::to_string(group.count()), std::to_string(group.hosts()),
             trend_of(group.sparkline()), age(group.first_seen_us()), age(group.last_seen_us()),
             group.is_new() && group.state() == v1::Group::OPEN ? "new" : state_of(group), services,
             group.title()});
}

void print_group(const v1::Group& group, const v1::Buckets& buckets,
                 const v1::CompareGroupResponse& comparison) {
  print_line(group.title());
  Table table({"", ""});
  const auto add_lines = [&](const char* name, const auto& lines) {
    for (const std::string& line : lines) table.add({std::exchange(name, ""), line});
  };
  table.add({"Group", group.id()});
  table.add(
      {"State",
       state_of(group) + (group.resolved_in().empty() ? "" : ", fix in " + group.resolved_in()) +
           (group.ignored_until_us() ? " until " + local_time(group.ignored_until_us()) : "")});
  if (!group.owner().empty()) table.add({"Owner", group.owner()});
  if (!group.ticket().empty()) table.add({"Ticket", group.ticket()});
  table.add({"Count", fmt::format("{} on {}", counted(group.count(), "crash"),
                                  counted(group.hosts(), "host"))});
  table.add(
      {"Services",
       fmt::format("{}{}", fmt::join(group.services(), ", "),
                   std::cmp_less(group.services_size(), group.service_count()) ? ", ..." : "")});
  if (group.count() > 0) {
    table.add({"First seen", local_time(group.first_seen_us())});
    table.add({"Last seen", local_time(group.last_seen_us())});
  }
  if (group.first_ever_us() != group.first_seen_us()) {
    table.add({"First ever", local_time(group.first_ever_us())});
  }
  if (!group.first_release().empty()) {
    const bool is_plain =
        group.services().size() == 1 && group.services(0) == group.first_service();
    table.add(
        {"First release", (is_plain ? "" : group.first_service() + ' ') + group.first_release()});
  }
  table.add({"Trend", trend_of(group.sparkline()) + "  since " + local_time(buckets.start_us())});
  add_lines("Signature", group.signature());
  std::vector<std::string> apart;
  for (const auto& distinction : comparison.distinctions()) {
    apart.push_back(fmt::format("{} have {}, against {} of all reports",
                                percent(distinction.group_share()), distinction.term(),
                                percent(distinction.overall_share())));
  }
  add_lines("Set apart", apart);
  if (!group.latest_report().empty())
    table.add({"Latest", "crashctl show " + group.latest_report().substr(0, 12)});
  table.print();
}

// Its lines are indented, so that none can pass for another note's heading.
void print_note(const v1::Note& note) {
  print_line("");
  print_line(fmt::format("Note {}, {}{}", note.id(), local_time(note.time_us()),
                         note.author().empty() ? "" : ", by " + note.author()));
  for (std::string_view text = note.text(); !text.empty();) {
    print_line("  " + absl::StrReplaceAll(std::string(take_line(text)), {{"\t", "    "}}));
  }
}

void print_stats(const v1::CountOverTimeResponse& time, const v1::TopValuesResponse& top) {
  print_line(counted(top.count(), "crash"));
  if (top.count() == 0) return;
  const int64_t minutes = time.buckets().width_us() / 60'000'000;
  print_line(fmt::format("{}  since {}, {} a bar", trend_of(time.counts()),
                         local_time(time.buckets().start_us()),
                         minutes % 1440 == 0 ? counted(minutes / 1440, "day")
                         : minutes % 60 == 0 ? counted(minutes / 60, "hour")
                                             : counted(minutes, "minute")));
  for (const auto& field : top.fields()) {
    if (field.values().empty()) continue;
    print_line("");
    Table table(
        {">COUNT", ">SHARE",
         for_terminal(fmt::format("{} ({})", field.field(), counted(field.distinct(), "value")))});
    for (const auto& value : field.values()) {
      table.add({std::to_string(value.count()),
                 percent(static_cast<double>(value.count()) / static_cast<double>(top.count())),
                 value.value()});
    }
    table.print();
  }
}

void write_stats(JsonWriter& json, const v1::CountOverTimeResponse& time,
                 const v1::TopValuesResponse& top) {
  json.key("count").number(top.count());
  int64_t start_us = time.buckets().start_us();
  write_objects(json, "over_time", time.counts(), [&](uint64_t count) {
    json.field("time", rfc3339(std::exchange(start_us, start_us + time.buckets().width_us())));
    json.key("count").number(count);
  });
  write_objects(json, "releases", time.releases(), [&](const auto& release) {
    json.field("service", release.service());
    json.field("release", release.release());
    json.field("first_seen", rfc3339(release.first_seen_us()));
  });
  json.key("top").object([&] {
    for (const auto& field : top.fields()) {
      write_objects(json, field.field().c_str(), field.values(), [&](const auto& value) {
        json.field("value", value.value());
        json.field("count", value.count());
      });
    }
  });
}

}  // namespace

Result<> list_groups(Session& session, const Arguments& arguments) {
  using Request = v1::ListGroupsRequest;
  auto request = request_for<Request>(query_of(arguments.words));
  request.set_buckets(14);
  request.set_order(arguments.sort == "last"    ? Request::LAST_SEEN
                    : arguments.sort == "first" ? Request::FIRST_SEEN
                    : arguments.sort == "hosts" ? Request::HOSTS
                                                : Request::COUNT);
  Table table({"GROUP", ">COUNT", ">HOSTS", "TREND", "FIRST", "LAST", "STATE", "SERVICE", "TITLE"});
  JsonArray array;
  uint64_t in_all = 0;
  uint64_t left = arguments.limit ? arguments.limit : UINT64_MAX;
  do {
    request.set_limit(std::min<uint64_t>(left, kPageRows));
    const auto page = session.ask<v1::ListGroupsResponse>(request);
    if (!page) return page.error();
    for (const v1::Group& group : page->groups()) {
      arguments.json ? array.add(json_object([&](JsonWriter& json) { write_members(json, group); }))
                     : add_row(table, group);
    }
    table.print();
    in_all = page->group_count();
    left -= std::min<uint64_t>(left, page->groups_size());
    request.set_page_token(page->next_page_token());
  } while (left > 0 && !request.page_token().empty());
  if (arguments.json) array.close();
  if (!request.page_token().empty()) {
    warn(fmt::format("these are {} of {} groups; --limit 0 lists all", arguments.limit, in_all));
  } else if (in_all == 0 && !arguments.json) {
    warn(arguments.words.empty() ? "no reports yet" : "no report matches");
  }
  return {};
}

Result<> show_group(Session& session, const Arguments& arguments) {
  const std::string query = query_of({arguments.words.begin() + 1, arguments.words.end()});
  auto request = request_for<v1::GetGroupRequest>(query);
  request.set_id(valid_utf8(arguments.words[0]));
  request.set_buckets(40);
  const auto found = session.ask<v1::GetGroupResponse>(request);
  if (!found) return found.error();
  if (!found->group().id().starts_with(lower_case(trimmed(request.id())))) {
    warn(
        fmt::format("the reports of group {} have moved to {}", request.id(), found->group().id()));
  }
  auto compare = request_for<v1::CompareGroupRequest>(query);
  compare.set_id(found->group().id());
  const auto comparison = session.ask<v1::CompareGroupResponse>(compare);
  if (!comparison) return comparison.error();
  if (!arguments.json) {
    print_group(found->group(), found->buckets(), *comparison);
    std::ranges::for_each(found->notes(), print_note);
    return {};
  }
  print_line(json_object([&](JsonWriter& json) {
    write_members(json, found->group());
    write_objects(json, "notes", found->notes(), [&](const v1::Note& note) {
      json.field("id", note.id());
      json.field("time", rfc3339(note.time_us()));
      json.field("author", note.author());
      json.field("text", note.text());
    });
    write_objects(json, "distinctions", comparison->distinctions(), [&](const auto& distinction) {
      json.field("field", distinction.field());
      json.field("value", distinction.value());
      json.key("group_share").raw(fmt::format("{:.4}", distinction.group_share()));
      json.key("overall_share").raw(fmt::format("{:.4}", distinction.overall_share()));
    });
  }));
  return {};
}

Result<> show_stats(Session& session, const Arguments& arguments) {
  const std::string query = query_of(arguments.words);
  auto request = request_for<v1::TopValuesRequest>(query);
  for (const std::string& field : arguments.by) request.add_fields(valid_utf8(field));
  request.set_limit(arguments.top);
  const auto top = session.ask<v1::TopValuesResponse>(request);
  if (!top) return top.error();
  const auto time =
      session.ask<v1::CountOverTimeResponse>(request_for<v1::CountOverTimeRequest>(query));
  if (!time) return time.error();
  if (arguments.json) {
    print_line(json_object([&](JsonWriter& json) { write_stats(json, *time, *top); }));
  } else {
    print_stats(*time, *top);
  }
  return {};
}

}  // namespace epitaph
