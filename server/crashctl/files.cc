#include "server/crashctl/files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "handler/spool/report_file.h"
#include "schema/base/files.h"
#include "server/hs_err/hs_err.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

namespace fs = std::filesystem;

void add_directory(const fs::path& directory, std::vector<FoundFile>& files) {
  std::error_code error;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    entries.push_back(*entry);
  }
  if (error) files.push_back({directory, true});
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error) && !entry.is_symlink(error)) {
      add_directory(entry.path(), files);
    } else if (entry.is_regular_file(error)) {
      files.push_back({entry.path()});
    }
  }
}

}  // namespace

std::vector<FoundFile> find_files(const std::vector<std::string>& paths) {
  std::vector<FoundFile> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (path != "-" && fs::is_directory(path, ignored)) {
      add_directory(path, files);
    } else {
      files.push_back({path, true});
    }
  }
  return files;
}

Result<std::vector<v1::Report>> load_reports(const std::string& path) {
  struct stat status{};
  const bool is_file = path != "-" && stat(path.c_str(), &status) == 0;
  if (is_file && std::cmp_greater(status.st_size, kMaxHsErrBytes)) {
    return Error{fmt::format("{}: larger than the limit of {} MiB", path, kMaxHsErrBytes >> 20),
                 ENOMSG};
  }
  const auto content =
      path == "-" ? read_all(STDIN_FILENO, kMaxHsErrBytes) : read_file(path, kMaxHsErrBytes);
  if (!content) return content.error();
  if (is_report_file(*content)) {
    auto report = decode_report_file(*content);
    if (!report) return failure("{}: {}", path, report.error().message);
    std::vector<v1::Report> reports;
    reports.push_back(std::move(*report));
    return reports;
  }
  auto reports = parse_hs_err(*content, is_file ? status.st_mtime * kSecondUs : now_us());
  if (reports) return reports;
  const bool is_rendered =
      content->find("\n  Grouped by ") != std::string::npos ||
      (content->starts_with('{') && content->find("\"signature\":") != std::string::npos);
  return Error{
      fmt::format("{}: {}", path,
                  !is_rendered ? reports.error().message
                               : "a report's text or JSON cannot be read back; take the "
                                 "dashboard's \"Download report\" or `crashctl export --output`"),
      ENOMSG};
}

}  // namespace epitaph
