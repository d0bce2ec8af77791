#include "server/ingest/ingest.h"

#include <google/protobuf/arena.h>

#include <array>
#include <condition_variable>

#include "epitaph/v1/report.pb.h"
#include "schema/channel/channel.h"
#include "server/ingest/filing.h"

namespace epitaph {

struct Ingest::Call {
  std::vector<std::pair<Examined, v1::UploadResponse*>> reports;
  std::optional<Result<>> outcome;
  std::condition_variable wake;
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
      call.reports.emplace_back((*examiner)->examine(report), result);
    } else {
      result->set_outcome(v1::UploadResponse::REJECTED);
      result->set_rejection(parsed.error().message);
    }
  }
  return call.reports.empty() ? Result<>() : commit(call);
}

Result<> Ingest::commit(Call& call) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(&call);
  call.wake.wait(lock, [&] { return call.outcome || !committing_; });
  if (call.outcome) return *call.outcome;

  committing_ = true;
  const std::vector<Call*> calls = std::exchange(waiting_, {});
  lock.unlock();
  std::vector<Store::Arrival> arrivals;
  for (const Call* waiter : calls) {
    for (const auto& [examined, result] : waiter->reports) {
      arrivals.push_back({examined.service, examined.id});
    }
  }
  Result<> outcome = store_.write_beside(arrivals, [&](Edit& edit) {
    for (Call* waiter : calls) {
      for (auto& [examined, result] : waiter->reports) {
        file_report(edit, examiners_, examined, options_.notify, *result);
      }
    }
  });
  lock.lock();
  committing_ = false;
  if (!waiting_.empty()) waiting_.front()->wake.notify_one();
  for (Call* waiter : calls) {
    waiter->outcome = outcome;
    waiter->wake.notify_one();
  }
  return outcome;
}

}  // namespace epitaph
