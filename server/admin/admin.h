#pragma once

#include <functional>
#include <span>

#include "epitaph/v1/admin.pb.h"
#include "server/api/status.h"
#include "server/ingest/examiner.h"

namespace epitaph {

// The calls of admin.proto. Thread-safe. Long work is done in short transactions, between which
// ingest goes on.
class Admin {
 public:
  Admin(Store& store, Examiners& examiners) : store_(store), examiners_(examiners) {}

  Status run(const v1::SetGroupStateRequest& request, v1::SetGroupStateResponse& response);
  Status run(const v1::DeleteReportsRequest& request, v1::DeleteReportsResponse& response);
  Status run(const v1::GetRulesRequest& request, v1::GetRulesResponse& response);
  Status run(const v1::RegroupRequest& request, v1::RegroupResponse& response);
  Status run(const v1::UploadSymbolsRequest& request, v1::UploadSymbolsResponse& response);

 private:
  Status adopt_debug_file(const std::string& upload, v1::UploadSymbolsResponse& response);

  Store& store_;
  Examiners& examiners_;
};

}  // namespace epitaph
