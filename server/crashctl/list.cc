// crashctl list
#include <algorithm>
#include <thread>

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
constexpr uint32_t kRowsBeforeFollowing = 10;

std::string json_of(const v1::ReportSummary& report) {
  std::string text;
  JsonWriter json(text);
  json.object([&] {
    json.field("id", report.id());
    json.field("time", rfc3339(report.time_us()));
    json.field("kind", report.kind());
    json.field("service", report.service());
    json.field("release", report.release());
    json.field("host", report.host());
    json.field("pod", report.pod());
    json.field("namespace", report.pod_namespace());
    json.field("node", report.node());
    json.field("pid", report.pid());
    json.field("group", report.group());
    json.field("title", report.title());
    json.field("signal", report.signal());
    json.field("jvm_version", report.jvm_version());
    json.field("message", report.message());
    json.field("suppressed", report.suppressed());
  });
  return text;
}

Table make_table() { return Table({"ID", "TIME", "SERVICE", "HOST", "GROUP", "TITLE"}); }

void add_row(Table& table, const v1::ReportSummary& report) {
  const std::string more =
      report.suppressed() ? fmt::format(" (and {} more)", report.suppressed()) : "";
  table.add({report.id().substr(0, 12), local_time(report.time_us()), report.service(),
             report.host(), report.group().substr(0, 8), report.title() + more});
}

// Like tail -f: the last few, oldest first, and then each that arrives. JSON is one object a line.
Result<> follow(Session& session, const Arguments& arguments) {
  auto request = request_for<v1::ListReportsRequest>(query_of(arguments.words));
  request.set_limit(std::min(arguments.limit ? arguments.limit : kPageRows, kRowsBeforeFollowing));
  auto page = session.ask<v1::ListReportsResponse>(request);
  if (!page) return page.error();
  std::ranges::reverse(*page->mutable_reports());
  request.set_limit(kPageRows);
  Table table = make_table();
  for (bool failing = false; !std::ferror(stdout);
       page = session.ask<v1::ListReportsResponse>(request)) {
    if (!page && page.error().system_code == EINVAL) return page.error();
    if (!page && !failing) warn(page.error().message + "; still trying");
    failing = !page;
    if (page) {
      for (const v1::ReportSummary& report : page->reports()) {
        arguments.json ? print_line(json_of(report)) : add_row(table, report);
      }
      table.print();
      request.set_follow_token(page->follow_token());
    }
    if (!page || std::cmp_less(page->reports_size(), kPageRows)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
    session.take_in_spool();
  }
  return {};
}

}  // namespace

std::string query_of(const std::vector<std::string>& words) {
  std::string query;
  for (std::string word : words) {
    const size_t colon = word.find(':');
    const size_t space = word.find(' ');
    const size_t start = word.starts_with('-');
    const std::string key = lower_case(word.substr(start, colon - start));
    const bool spaced =
        key == "thread" || key == "message" || key == "title" || key == "cpu" || key == "os";
    const bool is_time = (key == "since" || key == "until" || key == "before") &&
                         word.find_first_not_of("0123456789: ", space) == word.npos;
    const bool has_operator = word.find(" OR ") != word.npos || word.find(" AND ") != word.npos;
    const bool one_word =
        is_time || (spaced && word.find(':', space) == word.npos && !has_operator);
    if (colon < space && space != word.npos && one_word && word.find('"') == word.npos) {
      word.insert(colon + 1, 1, '"') += '"';
    }
    query += (query.empty() ? "" : " ") + word;
  }
  return valid_utf8(query);
}

Result<v1::ListReportsResponse> page_reports(
    Session& session, const std::string& query, uint32_t limit,
    const std::function<Result<>(const v1::ListReportsResponse&)>& on_page) {
  auto request = request_for<v1::ListReportsRequest>(query);
  for (uint64_t left = limit ? limit : UINT64_MAX;;) {
    request.set_limit(std::min<uint64_t>(left, kPageRows));
    auto page = session.ask<v1::ListReportsResponse>(request);
    if (!page) return page;
    if (auto taken = on_page(*page); !taken) return taken.error();
    left -= std::min<uint64_t>(left, page->reports_size());
    if (left == 0 || page->next_page_token().empty()) return page;
    request.set_page_token(page->next_page_token());
  }
}

Result<> list_reports(Session& session, const Arguments& arguments) {
  if (arguments.follow) return follow(session, arguments);
  Table table = make_table();
  JsonArray array;
  const auto last =
      page_reports(session, query_of(arguments.words), arguments.limit,
                   [&](const v1::ListReportsResponse& page) -> Result<> {
                     for (const v1::ReportSummary& report : page.reports()) {
                       arguments.json ? array.add(json_of(report)) : add_row(table, report);
                     }
                     table.print();
                     return {};
                   });
  if (!last) return last.error();
  if (arguments.json) array.close();
  if (!last->next_page_token().empty()) {
    warn(fmt::format("these are the newest {}; --limit 0 lists all", arguments.limit));
  } else if (last->reports().empty() && !arguments.json) {
    warn(arguments.words.empty() ? "no reports yet; `epitaph check` makes one"
                                 : "no report matches");
  }
  return {};
}

}  // namespace epitaph
