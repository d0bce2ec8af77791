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
  unsent_ += data;
  v1::UploadSymbolsResponse response;
  while (unsent_.size() > piece_bytes_) {
    if (Status sent = send_piece(response); !sent) return sent;
  }
  return {};
}

Status SymbolUpload::finish(v1::UploadSymbolsResponse& response) {
  while (!request_.last()) {
    if (Status sent = send_piece(response); !sent) return sent;
  }
  return {};
}

Status SymbolUpload::send_piece(v1::UploadSymbolsResponse& response) {
  constexpr size_t kSmallestPiece = 16 << 10;
  for (;; piece_bytes_ /= 2) {
    request_.set_data(unsent_.substr(0, piece_bytes_));
    request_.set_last(unsent_.size() <= piece_bytes_);
    Status sent = send_(request_, response);
    if (sent.code == Status::Code::kTooLarge && piece_bytes_ > kSmallestPiece) continue;
    unsent_.erase(0, piece_bytes_);
    request_.set_piece(request_.piece() + 1);
    return sent;
  }
}

}  // namespace epitaph
