// One log's lines, and how to find logs among other output.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace epitaph::hs_err {

// Each log in the text, from its banner to its end, with LF line ends, and without what a log
// collector put around each line. Fails where that cannot be taken off.
Result<std::vector<std::string>> find_logs(std::string saved);

// Finds a log's parts by how their lines start, as their order differs between versions.
class Log {
 public:
  using Lines = std::span<const std::string_view>;

  explicit Log(std::string text);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  // Without white space at either end, and without the interruptions of other crashing threads.
  Lines lines() const { return lines_; }
  // The opening lines, each without its '#'.
  Lines header() const { return header_; }
  // The first line that starts with `label`, and all after it.
  Lines from(std::string_view label) const;
  // What follows `label` on that line.
  std::string_view value(std::string_view label) const;
  // The lines after that line, up to a blank one or a heading.
  Lines block(std::string_view label) const;

 private:
  std::string text_;
  std::vector<std::string_view> lines_;
  std::vector<std::string_view> header_;
};

}  // namespace epitaph::hs_err
