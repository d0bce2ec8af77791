#include "server/api/symbol_upload.h"

#include <fmt/core.h>

#include <random>

#include "schema/text/text.h"

namespace epitaph {

SymbolUpload::SymbolUpload(std::string_view name, Send send) : send_(std::move(send)) {
  request_.set_name(valid_utf8(name));
  std::random_device random;
  request_.set_upload(fmt::format("{:08x}{:08x}{:08x}", random(), random(), random()));
}

Status SymbolUpload::add(std::string_view data) {
  constexpr size_t kPieceBytes = 4 << 20;
  for (std::string& piece = *request_.mutable_data(); !data.empty();) {
    if (piece.size() == kPieceBytes) {
      v1::UploadSymbolsResponse response;
      if (Status sent = send_(request_, response); !sent) return sent;
      request_.set_piece(request_.piece() + 1);
      piece.clear();
    }
    const std::string_view part = data.substr(0, kPieceBytes - piece.size());
    piece += part;
    data.remove_prefix(part.size());
  }
  return {};
}

Status SymbolUpload::finish(v1::UploadSymbolsResponse& response) {
  request_.set_last(true);
  return send_(request_, response);
}

}  // namespace epitaph
