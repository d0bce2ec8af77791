#pragma once

#include <string>
#include <string_view>

#include "schema/render/output.h"

namespace epitaph {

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

}  // namespace epitaph
