#pragma once

#include <functional>
#include <string_view>

#include "epitaph/v1/admin.pb.h"
#include "server/api/status.h"

namespace epitaph {

// Sends one debug file, as it comes, in the pieces that UploadSymbols takes. They shrink until
// a proxy lets them through.
class SymbolUpload {
 public:
  using Send = std::function<Status(const v1::UploadSymbolsRequest&, v1::UploadSymbolsResponse&)>;

  SymbolUpload(std::string_view name, Send send);

  Status add(std::string_view data);
  Status finish(v1::UploadSymbolsResponse& response);

 private:
  Status send_piece(v1::UploadSymbolsResponse& response);

  Send send_;
  std::string unsent_;
  size_t piece_bytes_ = 4 << 20;
  v1::UploadSymbolsRequest request_;
};

}  // namespace epitaph
