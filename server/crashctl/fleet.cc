// crashctl fleet
#include <fmt/format.h>

#include <algorithm>

#include "epitaph/v1/query.pb.h"
#include "schema/render/json_writer.h"
#include "schema/render/names.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

using Fleet = v1::GetFleetResponse;

constexpr uint32_t kPageRows = 1000;

// The first page, with the watches of all that are wanted.
Result<Fleet> ask_for_fleet(Session& session, const Arguments& arguments) {
  auto request = request_for<v1::GetFleetRequest>(query_of(arguments.words));
  Fleet fleet;
  uint32_t left = arguments.handlers ? arguments.handlers : UINT32_MAX;
  do {
    request.set_limit(std::min(left, kPageRows));
    const auto page = session.ask<Fleet>(request);
    if (!page) return page.error();
    fleet.MergeFrom(*page);
    left -= page->watches_size();
    request.set_page_token(page->next_page_token());
  } while (left > 0 && !request.page_token().empty());
  return fleet;
}

uint64_t handlers_in(const Fleet::Coverage& coverage) {
  return coverage.watching() + coverage.idle() + coverage.silent() + coverage.backlogged();
}

void put_coverage(JsonWriter& json, const Fleet::Coverage& coverage) {
  json.key("processes").number(coverage.processes());
  json.key("watching").number(coverage.watching());
  json.key("silent").number(coverage.silent());
  json.key("idle").number(coverage.idle());
  json.key("backlogged").number(coverage.backlogged());
}

void put_release(JsonWriter& json, const Fleet::Release& release) {
  json.key("service").text(release.service());
  json.key("release").text(release.release());
  put_coverage(json, release.coverage());
  json.field("last_heard", rfc3339(release.last_heard_us()));
  if (!release.has_rate()) return;
  json.key("crashes").number(release.crashes());
  for (const auto& [name, value] :
       {std::pair("process_hours", release.process_hours()), std::pair("rate", release.rate()),
        std::pair("rate_low", release.rate_low()), std::pair("rate_high", release.rate_high())}) {
    json.key(name).raw(fmt::format("{:.6g}", value));
  }
  json.field("comparison", release.comparison());
  json.field("crashes_query", release.crashes_query());
}

void put_watch(JsonWriter& json, const Fleet::Watch& watch) {
  json.field("state", watch.state());
  json.key("service").text(watch.service());
  json.key("release").text(watch.release());
  json.field("host", watch.host());
  json.field("pod", watch.pod());
  json.field("namespace", watch.pod_namespace());
  json.field("node", watch.node());
  json.key("processes").number(watch.processes());
  json.field("since", rfc3339(watch.since_us()));
  json.field("last_heard", rfc3339(watch.last_heard_us()));
  json.field("id", watch.handler());
  json.field("version", watch.version());
  json.key("spool").object([&] {
    json.key("reports").number(watch.spool_reports());
    json.key("bytes").number(watch.spool_bytes());
    json.key("rejected").number(watch.spool_rejected());
    if (watch.spool_oldest_us()) json.field("oldest", rfc3339(watch.spool_oldest_us()));
  });
}

void print_json(const Fleet& fleet) {
  std::string text;
  JsonWriter json(text);
  json.object([&] {
    put_coverage(json, fleet.coverage());
    if (fleet.has_rates()) {
      json.field("since", rfc3339(fleet.since_us()));
      json.field("until", rfc3339(fleet.until_us()));
    }
    json.key("release_count").number(fleet.release_count());
    json.objects("releases", fleet.releases(), [&](const auto& one) { put_release(json, one); });
    json.key("handler_count").number(handlers_in(fleet.coverage()));
    json.objects("handlers", fleet.watches(), [&](const auto& one) { put_watch(json, one); });
  });
  print_line(text);
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

// With about three digits.
std::string rounded(double value) {
  if (value == 0) return "0";
  if (value < 0.01) return "<0.01";
  return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2);
}

std::vector<std::string> troubles_of(const Fleet::Coverage& coverage) {
  std::vector<std::string> troubles;
  if (coverage.silent()) troubles.push_back(fmt::format("{} silent", coverage.silent()));
  if (coverage.idle()) troubles.push_back(fmt::format("{} idle", coverage.idle()));
  if (coverage.backlogged())
    troubles.push_back(fmt::format("{} backlogged", coverage.backlogged()));
  return troubles;
}

void print_summary(const Fleet::Coverage& all) {
  print_line(fmt::format("{} {} watched by {}.", all.processes(),
                         all.processes() == 1 ? "process is" : "processes are",
                         counted(all.watching() + all.backlogged(), "handler")));
  const auto explain = [](uint64_t count, std::string_view state, std::string_view meaning) {
    if (count) print_line(fmt::format("{} {}: {}", count, state, meaning));
  };
  explain(all.silent(), "silent", "heartbeats stopped without an orderly end.");
  explain(all.idle(), "idle", "nothing is connected. Check the application's EPITAPH_SOCKET.");
  explain(all.backlogged(), "backlogged", "reports do not get through. See the handler's log.");
}

void print_releases(const Fleet& fleet) {
  std::vector<std::string> headings = {"SERVICE", "RELEASE", ">PROCESSES"};
  if (fleet.has_rates())
    headings.insert(headings.end(), {">HOURS", ">CRASHES", ">RATE", "RANGE", "VS REST"});
  headings.emplace_back("NOTES");
  Table table(headings);
  for (const Fleet::Release& release : fleet.releases()) {
    std::vector<std::string> cells = {or_dash(release.service()), or_dash(release.release()),
                                      std::to_string(release.coverage().processes())};
    if (release.has_rate()) {
      cells.insert(cells.end(),
                   {rounded(release.process_hours()), std::to_string(release.crashes()),
                    rounded(release.rate()),
                    rounded(release.rate_low()) + " to " + rounded(release.rate_high()),
                    or_dash(release.comparison())});
    }
    cells.resize(headings.size() - 1, "-");
    std::vector<std::string> notes = troubles_of(release.coverage());
    if (handlers_in(release.coverage()) == 0)
      notes.push_back("ended " + age(release.last_heard_us()));
    cells.push_back(fmt::format("{}", fmt::join(notes, ", ")));
    table.add(cells);
  }
  table.print();
  if (const uint64_t more = fleet.release_count() - fleet.releases_size()) {
    print_line(fmt::format("... and {} more; narrow the query to see them", more));
  }
  print_line(fleet.has_rates()
                 ? fmt::format("RATE is crashes for each 1,000 process-hours from {} to {}, and "
                               "RANGE its 95% interval.",
                               local_time(fleet.since_us()), local_time(fleet.until_us()))
                 : "There are no rates by host, pod or node.");
}

std::string spool_of(const Fleet::Watch& watch) {
  std::vector<std::string> parts;
  if (watch.spool_reports()) {
    parts.push_back(fmt::format("{} waiting ({}) since {}", watch.spool_reports(),
                                byte_size(watch.spool_bytes()), age(watch.spool_oldest_us())));
  }
  if (watch.spool_rejected()) parts.push_back(fmt::format("{} rejected", watch.spool_rejected()));
  return parts.empty() ? "empty" : fmt::format("{}", fmt::join(parts, "; "));
}

void print_watches(const Fleet& fleet) {
  const bool has_pods = std::ranges::any_of(fleet.watches(), [](const Fleet::Watch& watch) {
    return !(watch.pod() + watch.pod_namespace() + watch.node()).empty();
  });
  const auto row = [&](std::vector<std::string> cells) {
    if (!has_pods) cells.erase(cells.begin() + 4, cells.begin() + 7);
    return cells;
  };
  Table table(row({"STATE", "SERVICE", "RELEASE", "HOST", "NAMESPACE", "POD", "NODE", ">PROCESSES",
                   "SINCE", "HEARD", "SPOOL"}));
  for (const Fleet::Watch& watch : fleet.watches()) {
    table.add(row({watch.state(), or_dash(watch.service()), or_dash(watch.release()),
                   or_dash(watch.host()), or_dash(watch.pod_namespace()), or_dash(watch.pod()),
                   or_dash(watch.node()), std::to_string(watch.processes()), age(watch.since_us()),
                   age(watch.last_heard_us()), spool_of(watch)}));
  }
  table.print();
  if (const uint64_t all = handlers_in(fleet.coverage());
      std::cmp_greater(all, fleet.watches_size())) {
    print_line(fmt::format("... and {} more; --limit 0 lists all", all - fleet.watches_size()));
  }
}

}  // namespace

Result<> show_fleet(Session& session, const Arguments& arguments) {
  const auto fleet = ask_for_fleet(session, arguments);
  if (!fleet) return fleet.error();
  if (arguments.json) {
    print_json(*fleet);
  } else if (fleet->releases().empty()) {
    warn(arguments.words.empty()
             ? "no handler has been heard from. Handlers report only to a server: name the same "
               "one to them and to crashctl, with EPITAPH_SERVER"
             : "no handler matches");
  } else {
    print_summary(fleet->coverage());
    print_line("");
    print_releases(*fleet);
    if (fleet->watches().empty()) return {};
    print_line("");
    print_watches(*fleet);
  }
  return {};
}

}  // namespace epitaph
