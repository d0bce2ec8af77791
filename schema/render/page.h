#pragma once

#include <string>
#include <string_view>

#include "schema/render/output.h"

namespace epitaph {

namespace v1 {
class Thread;
}

// Text for a terminal. All that comes from a report goes through styled() or block(), which escape.
class Page {
 public:
  enum class Style { kPlain, kBold, kFaint, kAlarm, kWarning, kJava, kVm };

  Page(BufferedSink& output, bool colour) : output_(output), colour_(colour) {}

  std::string styled(Style style, std::string_view text) const;
  std::string plain(std::string_view text) const { return styled(Style::kPlain, text); }

  // Adds a line that is escaped already. False once nobody reads the page.
  bool line(std::string_view escaped = {});
  // Adds a blank line and a heading.
  void heading(std::string_view text);
  // Adds text of many lines, each indented, so that none can pass for a part of the report.
  void block(std::string_view text, std::string_view indent);

 private:
  BufferedSink& output_;
  bool colour_;
};

// The stacks of a checked report.
class ThreadPrinter {
 public:
  ThreadPrinter(const v1::Report& report, Page& page);

  void print_crashed(const v1::Thread& thread);
  // Every thread but `crashed`, those with the same stack together.
  void print_others(const v1::Thread* crashed, bool in_full);

 private:
  using Threads = std::vector<const v1::Thread*>;

  std::string frame_line(uint32_t index) const;
  void print_stack(const v1::Thread& thread);
  void print_heading(const Threads& threads);
  void print_summary(const Threads& threads);

  const v1::Report& report_;
  Page& page_;
  RenderedFrames frames_;
};

}  // namespace epitaph
