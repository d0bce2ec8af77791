#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "epitaph/v1/report.pb.h"

namespace epitaph::hs_err {

// Reads the lines of a stack. Adds a module to the report when a frame names one that it lacks.
class FrameReader {
 public:
  explicit FrameReader(v1::Report& report);

  // Nothing if the line is no frame. `pc` is the frame's address, where the log gives it elsewhere.
  std::optional<v1::Frame> read(std::string_view line, std::optional<uint64_t> pc = {});

 private:
  bool read_native(std::string_view text, std::optional<uint64_t> pc, v1::Frame& frame);

  v1::Report& report_;
  std::map<std::string, uint32_t> modules_;  // by file name
};

}  // namespace epitaph::hs_err
