#include "handler/daemon/unsent_log.h"

#include <algorithm>
#include <ranges>

#include "epitaph/v1/report.pb.h"
#include "handler/process/log.h"
#include "handler/spool/report_file.h"
#include "handler/spool/spool.h"
#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMostReports = 20;
constexpr std::ptrdiff_t kMostLines = 100;

// More people can read a log than a report, so the application's own data stays out.
void drop_data(v1::Report& report) {
  report.clear_blobs();
  report.clear_annotations();
  report.clear_breadcrumbs();
  for (v1::Thread& thread : *report.mutable_threads()) {
    thread.clear_registers();
    thread.clear_annotations();
  }
}

Result<> log_report(const Spool& spool, const std::string& name) {
  auto report = read_report_file(name, spool.directory());
  if (!report) return report.error();
  drop_data(*report);
  std::string text;
  auto written = write_text(*report, {}, {}, [&](std::string_view piece) {
    return std::ranges::count(text += piece, '\n') < kMostLines;
  });
  if (text.empty()) return written;
  std::string_view rest = text;
  for (int n = 0; n < kMostLines && !rest.empty(); ++n) {
    log_line(fmt::format("unsent: {}", take_line(rest)));
  }
  return {};
}

}  // namespace

void UnsentLog::write() {
  const auto spool = Spool::open(directory_);
  if (!spool) return;
  std::vector<SpoolEntry> entries = spool->list();
  std::erase_if(entries, [&](const SpoolEntry& entry) { return !seen_.insert(entry.name).second; });
  if (entries.empty()) return;
  log_line(fmt::format("leaving, with reports not yet sent: {} in {}; the newest {} follow",
                       entries.size(), spool->path(), std::min(entries.size(), kMostReports)));
  for (const SpoolEntry& entry : entries | std::views::reverse | std::views::take(kMostReports)) {
    if (const auto logged = log_report(*spool, entry.name); !logged) {
      log_line(logged.error().message);
    }
  }
}

}  // namespace epitaph
