// crashctl resolve, ignore, reopen, delete, rules and regroup
#include <array>

#include "epitaph/v1/admin.pb.h"
#include "schema/base/files.h"
#include "schema/render/render.h"
#include "schema/text/text.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

Result<> set_state(Session& session, const Arguments& arguments, v1::Group::State state,
                   const char* done) {
  for (const std::string& id : arguments.words) {
    v1::SetGroupStateRequest request;
    request.set_id(valid_utf8(id));
    request.set_state(state);
    request.set_release(valid_utf8(arguments.release));
    request.set_until(valid_utf8(arguments.until));
    request.set_utc_offset_seconds(local_utc_offset());
    request.set_time_zone(local_time_zone());
    const auto response = session.ask<v1::SetGroupStateResponse>(request);
    if (!response) return response.error();
    const v1::Group& group = response->group();
    print_line(fmt::format(
        "{} {}{}{}: {}", done, group.id().substr(0, 8),
        group.resolved_in().empty() ? "" : " in " + group.resolved_in(),
        group.ignored_until_us() ? " until " + local_time(group.ignored_until_us()) : "",
        group.title()));
  }
  return {};
}

bool confirmed(const std::string& question) {
  std::fputs((question + " [y/N] ").c_str(), stderr);
  std::array<char, 16> line{};
  if (!std::fgets(line.data(), line.size(), stdin)) return false;
  const std::string answer = lower_case(trimmed(line.data()));
  return answer == "y" || answer == "yes";
}

// As free text, an id would also match each report that merely mentions it.
Result<std::string> as_term(Session& session, const std::string& word) {
  if (word.size() < 4 || word.find_first_not_of("0123456789abcdefABCDEF") != word.npos) return word;
  v1::DeleteReportsRequest request;
  request.set_query("id:" + word);
  request.set_dry_run(true);
  const auto found = session.ask<v1::DeleteReportsResponse>(request);
  if (!found) return found.error();
  if (found->reports() == 1) return request.query();
  return failure("'{0}' starts the ids of {1}; to delete a group, say group:{0}", word,
                 counted(found->reports(), "report"));
}

}  // namespace

Result<> resolve_groups(Session& session, const Arguments& arguments) {
  return set_state(session, arguments, v1::Group::RESOLVED, "Resolved");
}

Result<> ignore_groups(Session& session, const Arguments& arguments) {
  return set_state(session, arguments, v1::Group::IGNORED, "Ignored");
}

Result<> reopen_groups(Session& session, const Arguments& arguments) {
  return set_state(session, arguments, v1::Group::OPEN, "Reopened");
}

Result<> delete_reports(Session& session, const Arguments& arguments) {
  std::vector<std::string> terms;
  for (const std::string& word : arguments.words) {
    auto term = as_term(session, word);
    if (!term) return term.error();
    terms.push_back(std::move(*term));
  }
  auto request = request_for<v1::DeleteReportsRequest>(query_of(terms));
  request.set_dry_run(!arguments.yes);
  auto response = session.ask<v1::DeleteReportsResponse>(request);
  if (response && request.dry_run() && response->reports() > 0) {
    const std::string reports = counted(response->reports(), "report");
    if (!isatty(STDIN_FILENO)) return failure("that would delete {}; add --yes to do so", reports);
    if (!confirmed("Delete " + reports + "?")) return failure("nothing was deleted");
    request.set_dry_run(false);
    response = session.ask<v1::DeleteReportsResponse>(request);
  }
  if (!response) return response.error();
  print_line("Deleted " + counted(response->reports(), "report"));
  return {};
}

Result<> print_rules(Session& session, const Arguments& arguments) {
  const auto rules = session.ask<v1::GetRulesResponse>(v1::GetRulesRequest());
  if (!rules) return rules.error();
  stream_sink(stdout)(lines_for_terminal(arguments.built_in ? rules->built_in() : rules->custom()));
  if (!arguments.built_in && rules->custom().empty())
    warn("there are no custom rules; see --built-in");
  return {};
}

Result<> regroup(Session& session, const Arguments& arguments) {
  v1::RegroupRequest request;
  if (!arguments.rules.empty()) {
    const auto text = read_file(arguments.rules, 1 << 20);
    if (!text) return text.error();
    request.set_rules(valid_utf8(*text));
  }
  Progress progress("percent");
  uint64_t examined = 0;
  uint64_t moved = 0;
  // Reports that arrive after the first step meet the new rules anyway.
  for (uint64_t end = UINT64_MAX; request.position() < end; request.clear_rules()) {
    const auto step = session.ask<v1::RegroupResponse>(request);
    if (!step) return step.error();
    examined += step->examined();
    moved += step->moved();
    end = std::min(end, step->end());
    request.set_position(step->position());
    progress.show(end ? std::min(step->position(), end) * 100 / end : 0, 0);
  }
  progress.clear();
  print_line(
      fmt::format("Regrouped {}, of which {} changed group", counted(examined, "report"), moved));
  return {};
}

}  // namespace epitaph
