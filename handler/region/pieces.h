#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace epitaph {

// What a callback wrote and printed, from a copy of its handoff::Pieces. It stops soon after
// handoff::kBlobBytes. Nothing if the pieces are damaged.
std::optional<std::string> join_pieces(std::string_view pieces);

}  // namespace epitaph
