#include "server/crashctl/session.h"

#include <filesystem>
#include <thread>

#include "epitaph/v1/ingest.pb.h"
#include "epitaph/v1/report.pb.h"
#include "handler/spool/drain.h"
#include "handler/spool/split_upload.h"
#include "handler/spool/state_directory.h"
#include "schema/base/deadline.h"
#include "schema/text/text.h"
#include "server/crashctl/output.h"
#include "server/rpc/rpc_client.h"
#include "server/service/service.h"
#include "server/store/sqlite.h"
#include "server/store/store.h"

namespace epitaph {
namespace {

constexpr std::chrono::seconds kPatience{120};
constexpr std::chrono::milliseconds kLongestPause{10'000};
constexpr int kBatchReports = 500;

std::string serialized_to_fit(v1::Report& report) {
  for (v1::Attachment& attachment : *report.mutable_attachments()) {
    const size_t size = report.ByteSizeLong() + 16;
    if (size <= kMaxUploadBytes) break;
    std::string& data = *attachment.mutable_data();
    data.resize(data.size() - std::min(data.size(), size - kMaxUploadBytes));
    attachment.set_truncated(true);
  }
  return report.SerializeAsString();
}

}  // namespace

Session::Session(SessionOptions options) : options_(std::move(options)) {}
Session::~Session() = default;

Result<> Session::open() {
  if (options_.database.empty() && !options_.channel.servers.empty()) {
    auto token = read_token(options_.channel);
    if (!token) return token.error();
    auto api = connect_to_server(options_.channel);
    if (!api) return api.error();
    token_ = std::move(*token);
    api_ = std::move(*api);
    return {};
  }
  has_spool_ = options_.database.empty();
  if (has_spool_) {
    if (options_.directory.empty()) options_.directory = default_state_directory();
    if (auto made = make_state_directory(options_.directory); !made) return made;
  }
  Progress progress("reports upgraded");
  auto store = Store::open(
      sql::sqlite_connector(has_spool_ ? options_.directory + "/reports.db" : options_.database),
      [&](uint64_t moved, uint64_t total) { progress.show(moved, total); });
  progress.clear();
  if (!store) return store.error();
  store_ = std::move(*store);
  api_ = std::make_unique<Service>(*store_, ServiceOptions{});
  take_in_spool();
  return {};
}

Result<> Session::call(const google::protobuf::Message& request,
                       google::protobuf::Message& response) {
  if (!api_) {
    if (auto opened = open(); !opened) return opened;
  }
  for (const Deadline deadline = Deadline::after(kPatience);; response.Clear()) {
    const Status status = api_->call(token_, request, response);
    if (status) return {};
    switch (status.code) {
      case Status::Code::kInvalidArgument:
        return Error{status.message, EINVAL};
      case Status::Code::kNotFound:
        return Error{status.message, ENOENT};
      case Status::Code::kTooLarge:
        return Error{status.message, EMSGSIZE};
      case Status::Code::kUnauthenticated:
        return failure("{}: set EPITAPH_TOKEN or EPITAPH_TOKEN_FILE", status.message);
      default:
        if (status.code != Status::Code::kResourceExhausted || deadline.passed()) {
          return Error{status.message};
        }
        std::this_thread::sleep_for(
            std::clamp(status.retry_after, kLongestPause / 100, kLongestPause));
    }
  }
}

Result<std::vector<v1::UploadResponse>> Session::upload(std::vector<v1::Report>& reports) {
  std::vector<v1::UploadResponse> results(reports.size());
  v1::UploadBatchRequest request;
  std::vector<size_t> places;
  size_t batch_bytes = 0;
  const auto flush = [&]() -> Result<> {
    if (places.empty()) return {};
    v1::UploadBatchResponse response;
    if (auto sent = upload_in_parts(request, response, std::bind_front(&Session::call, this));
        !sent)
      return sent;
    for (int i = 0; i < response.results_size(); ++i) results[places[i]] = response.results(i);
    request.Clear();
    places.clear();
    batch_bytes = 0;
    return {};
  };
  for (size_t index = 0; index < reports.size(); ++index) {
    std::string bytes = serialized_to_fit(reports[index]);
    if (bytes.size() > kMaxUploadBytes) {
      results[index].set_outcome(v1::UploadResponse::REJECTED);
      results[index].set_rejection(fmt::format("it is larger than {} MiB", kMaxUploadBytes >> 20));
      continue;
    }
    if (batch_bytes + bytes.size() > kMaxUploadBytes / 2 ||
        request.reports_size() == kBatchReports) {
      if (auto sent = flush(); !sent) return sent.error();
    }
    batch_bytes += bytes.size();
    request.add_reports(std::move(bytes));
    places.push_back(index);
  }
  if (auto sent = flush(); !sent) return sent.error();
  return results;
}

void Session::take_in_spool() {
  if (!has_spool_) return;
  const auto spool = Spool::open(options_.directory);
  if (!spool) return warn(spool.error().message);
  const auto take = [&](std::vector<v1::Report>& batch) {
    std::vector<Receipt> receipts;
    const auto results = upload(batch);
    if (!results)
      return std::vector<Receipt>(batch.size(), {Receipt::kLater, results.error().message});
    for (const v1::UploadResponse& result : *results) {
      const bool rejected = result.outcome() == v1::UploadResponse::REJECTED;
      receipts.push_back({rejected ? Receipt::kRejected : Receipt::kStored, result.rejection()});
    }
    return receipts;
  };
  for (const std::string& problem : drain(*spool, Destination::kLocalDatabase, take).problems)
    warn(problem);
}

int32_t local_utc_offset() {
  const time_t now = time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return static_cast<int32_t>(local.tm_gmtoff);
}

// TZ may also hold rules, which have no name. The offset says all of "JST-9". Rules with summer
// time go as they are, so that the server refuses a date that it would get wrong.
std::string local_time_zone() {
  const std::filesystem::path zones = "/usr/share/zoneinfo";
  std::string_view setting = std::getenv("TZ") ? std::getenv("TZ") : "/etc/localtime";
  setting.remove_prefix(setting.starts_with(':'));
  std::error_code error;
  const auto file = std::filesystem::canonical(zones / setting, error);
  const std::string name = file.lexically_relative(zones);
  if (!error && !name.starts_with('.')) return valid_utf8(name);
  tzset();
  return daylight != 0 ? valid_utf8(setting) : "";
}

}  // namespace epitaph
