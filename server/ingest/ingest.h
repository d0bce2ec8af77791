#pragma once

#include <span>

#include "epitaph/v1/ingest.pb.h"
#include "server/ingest/admission.h"
#include "server/ingest/processor.h"
#include "server/ingest/shared_commit.h"

namespace epitaph {

struct IngestOptions {
  bool notify = false;            // whether reports are queued for the routes of alerts
  double reports_per_second = 0;  // zero for no limit
};

// The uploads of ingest.proto. Thread-safe: each caller processes its own reports, and those that
// wait while one commit is under way share the next.
class Ingest {
 public:
  Ingest(Store& store, Processors& processors, IngestOptions options)
      : store_(store),
        processors_(processors),
        options_(options),
        gate_(options.reports_per_second) {}

  Status upload(const v1::UploadRequest& request, v1::UploadResponse& response);
  Status upload(const v1::UploadBatchRequest& request, v1::UploadBatchResponse& response);

 private:
  struct Upload {
    std::string_view bytes;
    v1::UploadResponse* result;
  };
  struct Call;

  Status admit(std::span<const Upload> uploads);
  Result<> take_in(std::span<const Upload> uploads);
  Result<ProcessedReport> process(const Processor& processor, std::string_view bytes,
                                  v1::Report& report);
  Result<> write(std::span<Call* const> calls);

  Store& store_;
  Processors& processors_;
  IngestOptions options_;
  Gate gate_;
  SharedCommit<Call> commits_;
};

}  // namespace epitaph
