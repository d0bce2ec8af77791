#pragma once

#include <string_view>

#include "epitaph/v1/admin.pb.h"
#include "server/api/status.h"
#include "server/ingest/processor.h"

namespace epitaph {

// The calls of admin.proto. Thread-safe. Long work is done in short transactions, between which
// ingest goes on.
class Admin {
 public:
  Admin(Store& store, Processors& processors) : store_(store), processors_(processors) {}

  Status run(const v1::SetGroupStateRequest& request, v1::SetGroupStateResponse& response);
  Status run(const v1::UpdateGroupRequest& request, v1::UpdateGroupResponse& response);
  Status run(const v1::AddNoteRequest& request, v1::AddNoteResponse& response);
  Status run(const v1::DeleteNoteRequest& request, v1::DeleteNoteResponse& response);
  Status run(const v1::DeleteReportsRequest& request, v1::DeleteReportsResponse& response);
  Status run(const v1::GetRulesRequest& request, v1::GetRulesResponse& response);
  Status run(const v1::RegroupRequest& request, v1::RegroupResponse& response);
  Status run(const v1::UploadSymbolsRequest& request, v1::UploadSymbolsResponse& response);
  Status run(const v1::ListSymbolsRequest& request, v1::ListSymbolsResponse& response);
  Status run(const v1::DeleteSymbolsRequest& request, v1::DeleteSymbolsResponse& response);

 private:
  static bool is_plain_name(std::string_view text);
  Status adopt_debug_file(const v1::UploadSymbolsRequest& request,
                          v1::UploadSymbolsResponse& response);

  Store& store_;
  Processors& processors_;
};

}  // namespace epitaph
