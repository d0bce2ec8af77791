#include "server/ingest/ingest.h"

#include <google/protobuf/arena.h>

#include <array>
#include <future>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "schema/channel/channel.h"
#include "server/ingest/filing.h"
#include "server/ingest/twins.h"

namespace epitaph {

struct Ingest::Call {
  std::vector<Filing> reports;
  // Its outcome or, if it is to make the next commit itself, nothing.
  std::promise<std::optional<Result<>>> turn;
};

Status Ingest::upload(const v1::UploadRequest& request, v1::UploadResponse& response) {
  const Upload upload{request.report(), &response};
  if (Status admitted = admit({&upload, 1}); !admitted) return admitted;
  if (response.outcome() == v1::UploadResponse::REJECTED)
    return Status::invalid(response.rejection());
  return {};
}

Status Ingest::upload(const v1::UploadBatchRequest& request, v1::UploadBatchResponse& response) {
  constexpr int kMostReports = 1000;
  if (request.reports_size() > kMostReports) {
    return Status::invalid(fmt::format("a batch may have up to {} reports", kMostReports));
  }
  std::vector<Upload> uploads;
  for (const std::string& bytes : request.reports())
    uploads.push_back({bytes, response.add_results()});
  return admit(uploads);
}

Status Ingest::admit(std::span<const Upload> uploads) {
  size_t bytes = 0;
  for (const Upload& upload : uploads) bytes += upload.bytes.size();
  if (bytes > kMaxUploadBytes) {
    return Status::invalid(fmt::format("{} bytes is more than the limit of {} MiB for one upload",
                                       bytes, kMaxUploadBytes >> 20));
  }
  if (Status entered = gate_.enter(uploads.size(), bytes); !entered) return entered;
  const Result<> taken = take_in(uploads);
  gate_.leave(bytes);
  if (taken) return {};
  return {Status::Code::kUnavailable, taken.error().message, std::chrono::seconds(1)};
}

Result<> Ingest::take_in(std::span<const Upload> uploads) {
  const auto examiner = examiners_.recent();
  if (!examiner) return examiner.error();
  Call call;
  call.reports.reserve(uploads.size());
  alignas(8) std::array<char, 64 << 10> first_block;
  for (const auto& [bytes, result] : uploads) {
    google::protobuf::Arena arena(first_block.data(), first_block.size());
    auto& report = *google::protobuf::Arena::CreateMessage<v1::Report>(&arena);
    if (const auto parsed = parse_upload(bytes, report); parsed) {
      auto examined = examine(**examiner, bytes, report);
      if (!examined) return examined.error();
      call.reports.push_back({std::move(*examined), result});
    } else {
      result->set_outcome(v1::UploadResponse::REJECTED);
      result->set_rejection(parsed.error().message);
    }
  }
  return call.reports.empty() ? Result<>() : commit(call);
}

// A report that stays as it was sent need not be serialized again.
Result<Examined> Ingest::examine(const Examiner& examiner, std::string_view bytes,
                                 v1::Report& report) {
  const bool is_log = report.source() == v1::Report::HS_ERR;
  const bool as_sent = !is_log && report.time_us() != 0;
  if (report.time_us() == 0) report.set_time_us(now_us());
  if (is_log) {
    const auto read = store_.read([&](Snapshot& snapshot) { adopt_twin(snapshot, report); });
    if (!read) return read.error();
  }
  Examined examined = examiner.examine(report);
  if (examined.gained_symbols) return examined;
  examined.body = as_sent ? encode_serialized_report(bytes) : encode_report_file(report);
  return examined;
}

Result<> Ingest::commit(Call& call) {
  auto turn = call.turn.get_future();
  std::unique_lock lock(mutex_);
  waiting_.push_back(&call);
  if (std::exchange(committing_, true)) {
    lock.unlock();
    if (auto outcome = turn.get()) return *outcome;
    lock.lock();
  }
  const std::vector<Call*> calls = std::exchange(waiting_, {});
  lock.unlock();
  std::vector<Filing*> filings;
  std::vector<Store::Arrival> arrivals;
  for (Call* waiter : calls) {
    for (Filing& filing : waiter->reports) {
      filings.push_back(&filing);
      arrivals.push_back({filing.examined.service, filing.examined.id});
    }
  }
  Result<> outcome = store_.write_beside(
      arrivals, [&](Edit& edit) { file_reports(edit, examiners_, filings, options_.notify); });
  lock.lock();
  committing_ = !waiting_.empty();
  Call* next = committing_ ? waiting_.front() : nullptr;
  lock.unlock();
  // A call may end as soon as it hears, so its promise is taken from it first.
  if (next) std::exchange(next->turn, {}).set_value(std::nullopt);
  for (Call* waiter : calls) {
    if (waiter != &call) std::exchange(waiter->turn, {}).set_value(outcome);
  }
  return outcome;
}

}  // namespace epitaph
