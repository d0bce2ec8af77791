#include "server/operation/debuginfod.h"

#include <spdlog/spdlog.h>

#include "epitaph/v1/admin.pb.h"
#include "epitaph/v1/report.pb.h"
#include "server/api/symbol_upload.h"
#include "server/operation/http_client.h"

namespace epitaph {
namespace {

constexpr std::chrono::seconds kFirstPause{60};
constexpr std::chrono::seconds kLongestPause{24 * 3600};
constexpr std::chrono::seconds kDownloadTime{1800};

// It comes from a report, and goes into a URL.
bool is_build_id(std::string_view text) {
  return text.size() <= 128 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

}  // namespace

void DebuginfodClient::fetch_missing(const std::stop_token& stop) {
  const auto read = store_.read([&](Snapshot& snapshot) {
    snapshot.sql().run(
        "SELECT code, value FROM terms WHERE field = ?1 AND code > ?2 AND NOT EXISTS "
        "(SELECT 1 FROM debug_files WHERE build_id = value AND level = ?3) ORDER BY code",
        {Field::kBuild, last_code_, v1::Module::DWARF}, [&](const sql::Row& row) {
          last_code_ = row.number(0);
          if (is_build_id(row.bytes(1)))
            wanted_.emplace(row.text(1), Miss{Deadline::after({}), kFirstPause});
        });
  });
  if (!read) return;
  std::vector<std::string> found;
  for (auto& [build_id, miss] : wanted_) {
    if (!miss.retry.passed()) continue;
    for (const std::string& url : urls_) {
      if (stop.stop_requested()) return;
      const auto fetched = fetch(url, build_id, stop);
      if (fetched) {
        found.push_back(build_id);
        break;
      }
      spdlog::info("debuginfod gave no file for build {}: {}", build_id, fetched.error().message);
    }
    miss = {Deadline::after(miss.pause), std::min(miss.pause * 4, kLongestPause)};
  }
  for (const std::string& build_id : found) wanted_.erase(build_id);
}

Result<> DebuginfodClient::fetch(const std::string& url, const std::string& build_id,
                                 const std::stop_token& stop) {
  SymbolUpload upload([&](const auto& request, auto& response) {
    return service_.call_trusted(request, response);
  });
  Status stored;
  auto sent = send_request(
      {.url = fmt::format("{}{}buildid/{}/debuginfo", url, url.ends_with('/') ? "" : "/", build_id),
       .timeout = kDownloadTime,
       .on_data =
           [&](std::string_view data) { return static_cast<bool>(stored = upload.add(data)); }},
      stop);
  if (stored && !sent) return sent;
  v1::UploadSymbolsResponse response;
  if (stored) stored = upload.finish(response);
  if (!stored) return Error{stored.message};
  spdlog::info("debuginfod gave symbols for build {}, and so for {} reports", response.build_id(),
               response.reports());
  return {};
}

}  // namespace epitaph
