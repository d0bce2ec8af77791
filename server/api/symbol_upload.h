#pragma once

#include <functional>
#include <string_view>

#include "epitaph/v1/admin.pb.h"
#include "server/api/status.h"

namespace epitaph {

// Sends one debug file, as it comes, in the pieces that UploadSymbols takes.
class SymbolUpload {
 public:
  using Send = std::function<Status(const v1::UploadSymbolsRequest&, v1::UploadSymbolsResponse&)>;

  SymbolUpload(std::string_view name, Send send);

  Status add(std::string_view data);
  Status finish(v1::UploadSymbolsResponse& response);

 private:
  Send send_;
  v1::UploadSymbolsRequest request_;
};

}  // namespace epitaph
