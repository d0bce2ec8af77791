#include "server/operation/debuginfod.h"

#include <spdlog/spdlog.h>

#include "epitaph/v1/admin.pb.h"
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
  std::vector<std::string> builds;
  Moment moment;
  const auto read = store_.read([&](Reader& reader) {
    moment = reader.moment();
    builds = reader.builds_without_lines(Filter::arrived_after(seen_) && Filter::has_body());
  });
  if (!read) return;
  seen_ = moment;
  for (const std::string& build_id : builds) {
    if (is_build_id(build_id)) wanted_.emplace(build_id, Miss{Deadline::after({}), kFirstPause});
  }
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
  SymbolUpload upload("from debuginfod", [&](const auto& request, auto& response) {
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
