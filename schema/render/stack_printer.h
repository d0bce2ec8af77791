#pragma once

#include <span>
#include <string>

#include "epitaph/v1/report.pb.h"
#include "schema/render/page.h"

namespace epitaph {

Page::Style style_of(const v1::Frame& frame);

// The frames of a checked report's stacks.
class StackPrinter {
 public:
  // With `folds`, each run of the runtime's frames is one line.
  StackPrinter(const v1::Report& report, Page& page, bool folds);

  void print(const v1::Thread& thread);
  // What it takes to name the frames that have no name.
  void print_unnamed_modules(const v1::Thread& thread);

 private:
  std::string frame_line(uint32_t index) const;
  size_t print_runtime(std::span<const uint32_t> frames);

  const v1::Report& report_;
  Page& page_;
  bool folds_;
  RenderedFrames frames_;
};

}  // namespace epitaph
