#include "schema/render/output.h"

#include <unistd.h>

#include <cstdlib>

namespace epitaph {

Sink stream_sink(std::FILE* stream) {
  return [stream](std::string_view piece) {
    return std::fwrite(piece.data(), 1, piece.size(), stream) == piece.size() &&
           std::fflush(stream) == 0;
  };
}

bool wants_colour(std::FILE* stream) {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(stream)) && !(no_color && *no_color) &&
         !(terminal && std::string_view(terminal) == "dumb");
}

bool BufferedSink::flush() {
  open_ = open_ && sink_(buffer_);
  buffer_.clear();
  return open_;
}

Result<> BufferedSink::finish() {
  if (!flush()) return failure("the output was closed or is full");
  return {};
}

const std::string& RenderedFrames::operator[](uint32_t index) {
  constexpr size_t kBudget = size_t{64} << 20;
  std::string& kept = rendered_[index];
  if (!kept.empty()) return kept;
  if (kept_bytes_ > kBudget) return unkept_ = render_(index);
  kept = render_(index);
  kept_bytes_ += kept.size();
  return kept;
}

}  // namespace epitaph
