#include "handler/spool/split_upload.h"

#include "epitaph/v1/ingest.pb.h"
#include "epitaph/v1/report.pb.h"
#include "handler/spool/trim.h"

namespace epitaph {
namespace {

bool is_too_large(const Result<>& sent) { return !sent && sent.error().system_code == EMSGSIZE; }

Result<> upload_whole(const v1::UploadBatchRequest& batch, v1::UploadBatchResponse& results,
                      const UploadCall& call) {
  v1::UploadBatchResponse response;
  if (auto sent = call(batch, response); !sent) return sent;
  if (response.results_size() != batch.reports_size())
    return failure("the server did not answer for each report");
  results.MergeFrom(response);
  return {};
}

// Returns whether the server has a copy.
Result<bool> upload_shortened(const std::string& bytes, const UploadCall& call) {
  v1::Report report;
  if (!report.ParseFromString(bytes)) return false;
  for (size_t refused = bytes.size();;) {
    trim_report(report, refused / 2);
    v1::UploadBatchRequest request;
    request.add_reports(report.SerializeAsString());
    if (request.reports(0).size() >= refused) return false;
    v1::UploadBatchResponse response;
    const Result<> sent = upload_whole(request, response, call);
    if (sent) return response.results(0).outcome() != v1::UploadResponse::REJECTED;
    if (!is_too_large(sent)) return sent.error();
    refused = request.reports(0).size();
  }
}

}  // namespace

Result<> upload_in_parts(const v1::UploadBatchRequest& batch, v1::UploadBatchResponse& results,
                         const UploadCall& call) {
  if (auto sent = upload_whole(batch, results, call); !is_too_large(sent)) return sent;
  const auto& reports = batch.reports();
  if (reports.size() > 1) {
    const auto middle = reports.begin() + reports.size() / 2;
    for (const auto& [first, end] : {std::pair(reports.begin(), middle), {middle, reports.end()}}) {
      v1::UploadBatchRequest half;
      half.mutable_reports()->Add(first, end);
      if (auto sent = upload_in_parts(half, results, call); !sent) return sent;
    }
    return {};
  }
  const Result<bool> copied = upload_shortened(reports[0], call);
  if (!copied) return copied.error();
  v1::UploadResponse& result = *results.add_results();
  result.set_outcome(v1::UploadResponse::REJECTED);
  result.set_rejection(fmt::format(
      "its {} KiB are more than a proxy lets through, and the server has {}; raise the proxy's "
      "limit (client_max_body_size in nginx), then send this file with `crashctl import`",
      reports[0].size() >> 10, *copied ? "only a shortened copy" : "no copy"));
  return {};
}

}  // namespace epitaph
