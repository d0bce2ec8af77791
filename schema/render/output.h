// What the text and JSON writers share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/render/render.h"

namespace epitaph {

// Gathers small pieces and gives them to a sink in large ones.
class BufferedSink {
 public:
  explicit BufferedSink(const Sink& sink) : sink_(sink) {}

  std::string& buffer() { return buffer_; }
  // Passes the buffer on if it is large. False once the sink has refused.
  bool drain() { return buffer_.size() < kPieceBytes ? open_ : flush(); }
  Result<> finish();

 private:
  static constexpr size_t kPieceBytes = size_t{64} * 1024;

  bool flush();

  const Sink& sink_;
  std::string buffer_;
  bool open_ = true;
};

// Renders each frame once, while the results fit a budget: many frames can share one long path.
class RenderedFrames {
 public:
  RenderedFrames(size_t count, std::function<std::string(uint32_t)> render)
      : render_(std::move(render)), rendered_(count) {}

  // Valid until the next call.
  const std::string& operator[](uint32_t index);

 private:
  std::function<std::string(uint32_t)> render_;
  std::vector<std::string> rendered_;
  std::string unkept_;
  size_t kept_bytes_ = 0;
};

}  // namespace epitaph
