#include "server/crashctl/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "schema/render/render.h"
#include "schema/text/text.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

constexpr size_t kWidestCell = 48;

// Unlike fmt::print, it does not throw. main() checks the stream at the end.
void put(std::string_view text, std::FILE* stream = stdout) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

// fmt pads by the columns that a terminal gives the text.
size_t display_width(std::string_view text) {
  const size_t room = 2 * text.size();
  return room + text.size() - fmt::formatted_size("{:<{}}", text, room);
}

}  // namespace

void print_line(std::string_view line) { put(for_terminal(line) + '\n'); }

void warn(std::string_view message) {
  std::fflush(stdout);
  put("crashctl: " + for_terminal(message) + '\n', stderr);
}

std::string local_time(int64_t time_us) {
  const time_t seconds = time_us / kSecondUs;
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &local)};
}

std::string age(int64_t time_us) {
  const int64_t seconds = (now_us() - time_us) / kSecondUs;
  if (seconds < -60 || seconds > 90 * 86'400) return local_time(time_us).substr(0, 10);
  if (seconds < 120) return fmt::format("{}s ago", std::max<int64_t>(seconds, 0));
  if (seconds < 2 * 3600) return fmt::format("{}m ago", seconds / 60);
  if (seconds < 2 * 86'400) return fmt::format("{}h ago", seconds / 3600);
  return fmt::format("{}d ago", seconds / 86'400);
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("sh") ? "es" : "s");
}

std::string sparkline(std::span<const uint64_t> counts) {
  constexpr std::array kBars = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  uint64_t highest = 1;
  for (const uint64_t count : counts) highest = std::max(highest, count);
  std::string line;
  for (const uint64_t count : counts) line += kBars.at((count * 8 + highest - 1) / highest);
  return line;
}

Table::Table(std::vector<std::string> headings) : headings_(std::move(headings)) {
  headed_ = true;
  for (std::string& heading : headings_) {
    on_right_.push_back(heading.starts_with('>'));
    heading.erase(0, on_right_.back());
    widths_.push_back(heading.size());
    headed_ &= heading.empty();
  }
}

void Table::add(std::vector<std::string> cells) {
  for (size_t column = 0; column < cells.size(); ++column) {
    std::string& cell = cells[column];
    cell = cell.empty() && !headings_[column].empty() ? "-" : for_terminal(cell);
    if (column + 1 < cells.size()) cell = shortened(cell, kWidestCell);
    widths_[column] = std::max(widths_[column], display_width(cell));
  }
  rows_.push_back(std::move(cells));
}

void Table::print() {
  if (!rows_.empty() && !std::exchange(headed_, true)) print_row(headings_, true);
  for (const auto& row : rows_) print_row(row, false);
  rows_.clear();
  std::fflush(stdout);
}

void Table::print_row(const std::vector<std::string>& cells, bool is_heading) const {
  std::string line;
  for (size_t column = 0; column < cells.size(); ++column) {
    const std::string padding(widths_[column] - display_width(cells[column]), ' ');
    line += on_right_[column] ? padding + cells[column] : cells[column] + padding;
    line += "  ";
  }
  line.erase(line.find_last_not_of(' ') + 1);
  put(is_heading && wants_colour(stdout) ? "\033[1m" + line + "\033[0m\n" : line + '\n');
}

void JsonArray::add(std::string_view element) {
  put(std::exchange(empty_, false) ? "[" : ",\n");
  put(element);
}

void JsonArray::close() const { put(empty_ ? "[]\n" : "]\n"); }

void Progress::show(uint64_t done, uint64_t total) {
  if (!next_.passed()) return;
  on_screen_ = isatty(STDERR_FILENO) != 0;
  next_ = Deadline::after(std::chrono::milliseconds(on_screen_ ? 200 : 5000));
  const std::string of = total ? fmt::format(" of {}", total) : "";
  put(fmt::format("{}{}{} {}{}", on_screen_ ? "\r" : "", done, of, noun_, on_screen_ ? "" : "\n"),
      stderr);
}

void Progress::clear() {
  if (std::exchange(on_screen_, false)) put("\r\033[K", stderr);
}

}  // namespace epitaph
