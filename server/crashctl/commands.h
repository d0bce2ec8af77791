// crashctl's commands, one function each.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/base/result.h"

namespace epitaph {
namespace v1 {
class GetReportResponse;
class ListReportsResponse;
}  // namespace v1

class Session;

// What the command line gave. Each command reads those of its own flags.
struct Arguments {
  std::vector<std::string> words;  // a query's words, or ids, or paths
  bool json = false;
  uint32_t limit = 100;    // zero for all
  uint32_t handlers = 20;  // likewise
  bool follow = false;
  std::string sort = "count";
  std::vector<std::string> by;
  uint32_t top = 5;
  bool last = false;
  bool all_threads = false;
  std::string attachment;
  std::string service;
  std::string release;
  std::string until;
  bool clear = false;
  std::string author;
  std::string note_to_delete;
  std::string output;
  bool yes = false;
  bool built_in = false;
  std::string rules;
};

// Joins the words. The shell has taken the quotes from thread:"Signal Dispatcher", so it puts them
// back for the keys whose values tend to have spaces.
std::string query_of(const std::vector<std::string>& words);

Result<> list_reports(Session& session, const Arguments& arguments);
Result<> show_report(Session& session, const Arguments& arguments);
Result<> export_reports(Session& session, const Arguments& arguments);
Result<> import_files(Session& session, const Arguments& arguments);

Result<> upload_symbols(Session& session, const Arguments& arguments);
Result<> list_symbols(Session& session, const Arguments& arguments);
Result<> delete_symbols(Session& session, const Arguments& arguments);

Result<> list_groups(Session& session, const Arguments& arguments);
Result<> show_group(Session& session, const Arguments& arguments);
Result<> show_stats(Session& session, const Arguments& arguments);
Result<> show_fleet(Session& session, const Arguments& arguments);

Result<> resolve_groups(Session& session, const Arguments& arguments);
Result<> ignore_groups(Session& session, const Arguments& arguments);
Result<> reopen_groups(Session& session, const Arguments& arguments);
Result<> assign_group(Session& session, const Arguments& arguments);
Result<> link_ticket(Session& session, const Arguments& arguments);
Result<> change_notes(Session& session, const Arguments& arguments);
Result<> delete_reports(Session& session, const Arguments& arguments);
Result<> print_rules(Session& session, const Arguments& arguments);
Result<> regroup(Session& session, const Arguments& arguments);

// Calls `on_page` with each page of the matching reports, up to the limit if it is not zero.
// Returns the last page.
Result<v1::ListReportsResponse> page_reports(
    Session& session, const std::string& query, uint32_t limit,
    const std::function<Result<>(const v1::ListReportsResponse&)>& on_page);

}  // namespace epitaph
