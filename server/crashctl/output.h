// What crashctl prints for people. All text that passes through here is escaped for a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/deadline.h"

namespace epitaph {

void print_line(std::string_view line);
// On standard error.
void warn(std::string_view message);

// "2025-11-19 10:58:56", in the user's time zone.
std::string local_time(int64_t time_us);
// "3h ago"
std::string age(int64_t time_us);
// "1 report", "2 reports"
std::string counted(uint64_t count, std::string_view noun);
std::string sparkline(std::span<const uint64_t> counts);

// Aligned columns. A column never narrows, so that later rows line up with those already printed.
class Table {
 public:
  // A heading that starts with '>' marks a column to align on the right. With no heading at all,
  // none is printed.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  // Prints the rows that were added since the last call.
  void print();

 private:
  void print_row(const std::vector<std::string>& cells, bool is_heading) const;

  std::vector<std::string> headings_;
  bool headed_ = false;
  std::vector<bool> on_right_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

// A JSON array, printed as its elements come, one a line.
class JsonArray {
 public:
  void add(std::string_view element);
  void close() const;

 private:
  bool empty_ = true;
};

// Says on standard error how far a run has come, once it has taken a while.
class Progress {
 public:
  explicit Progress(std::string noun) : noun_(std::move(noun)) {}
  ~Progress() { clear(); }

  // A total of zero is unknown.
  void show(uint64_t done, uint64_t total);
  // Before anything else is printed.
  void clear();

 private:
  std::string noun_;
  Deadline next_ = Deadline::after(std::chrono::seconds(1));
  bool on_screen_ = false;
};

}  // namespace epitaph
