#include "server/ingest/ingest.h"

#include <google/protobuf/arena.h>

#include <array>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"
#include "schema/channel/channel.h"
#include "server/ingest/filing.h"
#include "server/ingest/twins.h"

namespace epitaph {

struct Ingest::Call {
  int64_t generation = 0;  // that its reports were processed in
  bool is_outdated = false;
  std::vector<Filing> reports;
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
  constexpr int kMostTries = 50;
  size_t bytes = 0;
  for (const Upload& upload : uploads) bytes += upload.bytes.size();
  if (bytes > kMaxUploadBytes) {
    return Status::invalid(fmt::format("{} bytes is more than the limit of {} MiB for one upload",
                                       bytes, kMaxUploadBytes >> 20));
  }
  if (Status entered = gate_.enter(uploads.size(), bytes); !entered) return entered;
  // The rules or the debug files may change before the reports are written. They start again then.
  Result<> taken = take_in(uploads);
  for (int tries = 1; tries < kMostTries && !taken && taken.error().system_code == ESTALE;
       ++tries) {
    taken = take_in(uploads);
  }
  gate_.leave(bytes);
  if (taken) return {};
  return {Status::Code::kUnavailable, taken.error().message, std::chrono::seconds(1)};
}

Result<> Ingest::take_in(std::span<const Upload> uploads) {
  const auto processor = processors_.recent();
  if (!processor) return processor.error();
  Call call{(*processor)->generation()};
  call.reports.reserve(uploads.size());
  alignas(8) std::array<char, 64 << 10> first_block;
  for (const auto& [bytes, result] : uploads) {
    google::protobuf::Arena arena(first_block.data(), first_block.size());
    auto& report = *google::protobuf::Arena::CreateMessage<v1::Report>(&arena);
    if (const auto parsed = parse_upload(bytes, report); parsed) {
      auto processed = process(**processor, bytes, report);
      if (!processed) return processed.error();
      call.reports.push_back({std::move(*processed), result});
    } else {
      result->set_outcome(v1::UploadResponse::REJECTED);
      result->set_rejection(parsed.error().message);
    }
  }
  if (call.reports.empty()) return {};
  Result<> committed = commits_.join(call, std::bind_front(&Ingest::write, this));
  if (!committed || !call.is_outdated) return committed;
  return Error{"the rules or the debug files keep changing", ESTALE};
}

// A report that stays as it was sent need not be serialized again.
Result<ProcessedReport> Ingest::process(const Processor& processor, std::string_view bytes,
                                        v1::Report& report) {
  const bool is_log = report.source() == v1::Report::HS_ERR;
  const bool as_sent = !is_log && report.time_us() != 0;
  if (report.time_us() == 0) report.set_time_us(now_us());
  if (is_log) {
    const auto read = store_.read([&](Reader& reader) { adopt_twin(reader, report); });
    if (!read) return read.error();
  }
  ProcessedReport processed = processor.process(report);
  if (processed.body.empty()) {
    processed.body = as_sent ? encode_serialized_report(bytes) : encode_report_file(report);
  }
  return processed;
}

Result<> Ingest::write(std::span<Call* const> calls) {
  return store_.write([&](Writer& writer) {
    const int64_t generation = writer.hold_generation();
    std::vector<Filing*> filings;
    for (Call* call : calls) {
      call->is_outdated = call->generation != generation;
      if (call->is_outdated) processors_.of(writer);
      for (Filing& filing : call->reports) {
        if (!call->is_outdated) filings.push_back(&filing);
      }
    }
    file_reports(writer, filings, options_.notify);
  });
}

}  // namespace epitaph
