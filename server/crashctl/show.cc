// crashctl show and export
#include <sys/stat.h>

#include "epitaph/v1/query.pb.h"
#include "handler/spool/report_file.h"
#include "schema/base/files.h"
#include "schema/base/unique_fd.h"
#include "schema/render/render.h"
#include "schema/text/text.h"
#include "server/cause/cause.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/files.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"
#include "server/grouping/signature.h"

namespace epitaph {
namespace {

// A file or a pipe gets the bytes as they are.
Result<> print_attachment(const v1::Report& report, const std::string& name) {
  std::string names;
  for (const v1::Attachment& attachment : report.attachments()) {
    names += (names.empty() ? "" : ", ") + attachment.name();
    if (attachment.name() != name) continue;
    stream_sink(stdout)(isatty(STDOUT_FILENO) ? lines_for_terminal(attachment.data())
                                              : attachment.data());
    if (attachment.truncated()) warn("the attachment was cut short");
    return {};
  }
  return failure("the report has no attachment '{}'; it has {}", name,
                 names.empty() ? "none" : names);
}

Result<> print_report(const v1::Report& report, Triage triage, const Arguments& arguments) {
  if (!arguments.attachment.empty()) return print_attachment(report, arguments.attachment);
  if (!triage.cause) triage.cause = likely_cause(report);
  const Sink sink = stream_sink(stdout);
  if (arguments.json) return write_json(report, triage, sink);
  return write_text(report, triage,
                    {.all_threads = arguments.all_threads,
                     .colour = wants_colour(stdout),
                     .for_vendor = arguments.all_threads},
                    sink);
}

Result<> print_stored(const v1::GetReportResponse& stored, const Arguments& arguments) {
  const v1::Group& group = stored.group();
  Triage triage{group.id(), group.title(), {group.signature().begin(), group.signature().end()}};
  // The server may know more than the report shows, from its other reports.
  if (stored.has_cause())
    triage.cause = {stored.cause().name(),
                    stored.cause().summary(),
                    {stored.cause().evidence().begin(), stored.cause().evidence().end()},
                    stored.cause().next_step()};
  return print_report(stored.report(), std::move(triage), arguments);
}

Result<> show_file(const std::string& path, const Arguments& arguments) {
  const auto reports = load_reports(path);
  if (!reports) return reports.error();
  const auto rules = Rules::parse("");
  if (!rules) return rules.error();
  for (const v1::Report& report : *reports) {
    auto printed =
        print_report(report, {.signature = signature_of(report, **rules).parts}, arguments);
    if (!printed) return printed;
  }
  return {};
}

Result<v1::GetReportResponse> fetch(Session& session, const std::string& id) {
  v1::GetReportRequest request;
  request.set_id(id);
  return session.ask<v1::GetReportResponse>(request);
}

// The id comes from the server, and is checked because it becomes a path.
Result<> save_report(const v1::Report& report, const std::string& directory) {
  if (report.id().find_first_not_of("0123456789abcdef") != std::string::npos) {
    return failure("the server sent a report with a malformed id");
  }
  const std::string path = fmt::format("{}/{}.report", directory, report.id());
  const std::string partial = path + ".partial";
  const UniqueFd file(
      open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) return system_failure("cannot create {}", partial);
  if (auto written = write_all(file.get(), encode_report_file(report)); !written) {
    unlink(partial.c_str());
    return failure("{}: {}", path, written.error().message);
  }
  if (rename(partial.c_str(), path.c_str()) != 0) return system_failure("cannot create {}", path);
  return {};
}

}  // namespace

Result<> show_report(Session& session, const Arguments& arguments) {
  std::string id;
  if (arguments.last) {
    const auto page =
        page_reports(session, query_of(arguments.words), 1, [](auto&) { return Result<>(); });
    if (!page) return page.error();
    if (page->reports().empty())
      return Error{arguments.words.empty() ? "no reports yet" : "no report matches"};
    id = page->reports(0).id();
  } else if (arguments.words.size() != 1 || trimmed(arguments.words[0]).empty()) {
    return failure("show takes one id or file, or --last");
  } else {
    id = arguments.words[0];
    struct stat status{};
    const bool is_file = stat(id.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
    if (is_file || trimmed(id).find_first_not_of("0123456789abcdefABCDEF") != id.npos) {
      return show_file(id, arguments);
    }
  }
  const auto stored = fetch(session, id);
  if (!stored) return stored.error();
  return print_stored(*stored, arguments);
}

Result<> export_reports(Session& session, const Arguments& arguments) {
  const std::string& directory = arguments.output;
  if (!directory.empty() && mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST) {
    return system_failure("cannot create {}", directory);
  }
  uint64_t exported = 0;
  Progress progress("reports");
  const auto pages = page_reports(
      session, query_of(arguments.words), 0, [&](const v1::ListReportsResponse& page) -> Result<> {
        for (const v1::ReportSummary& summary : page.reports()) {
          const auto stored = fetch(session, summary.id());
          // It has expired, or was deleted, since it was listed.
          if (!stored && stored.error().system_code == ENOENT) continue;
          if (!stored) return stored.error();
          auto written = directory.empty() ? print_stored(*stored, {.json = true})
                                           : save_report(stored->report(), directory);
          if (!written) return written;
          ++exported;
          if (!directory.empty() || !isatty(STDOUT_FILENO)) progress.show(exported, 0);
        }
        return {};
      });
  if (!pages) return pages.error();
  if (directory.empty()) return {};
  // Whoever exports may delete next.
  const UniqueFd place(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (syncfs(place.get()) != 0) return system_failure("cannot sync {}", directory);
  progress.clear();
  print_line(fmt::format("Exported {} to {}", counted(exported, "report"), directory));
  return {};
}

}  // namespace epitaph
