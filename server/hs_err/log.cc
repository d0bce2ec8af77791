#include "server/hs_err/log.h"

#include <algorithm>
#include <utility>

#include "schema/text/text.h"
#include "server/hs_err/json_lines.h"
#include "server/hs_err/pattern.h"

namespace epitaph::hs_err {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Where the '#' of a log's first words is.
size_t find_banner(std::string_view line) {
  for (const char* banner : {"# A fatal error has been detected by the Java",
                             "# There is insufficient memory for the Java",
                             "# An unexpected error has been detected by"}) {
    if (const size_t at = line.find(banner); at != kNowhere) return at;
  }
  return kNowhere;
}

// The line with the pid, which starts a log whose banner was cut off.
size_t find_error_line(std::string_view line) {
  const size_t mark = line.find("#  ");
  return mark != kNowhere && line.find(", pid=", mark) != kNowhere ? mark : kNowhere;
}

// A prefix such as "2025-01-02T03:04:05.678Z stdout F " is the same on each line but for its
// numbers, and the spaces that pad them.
std::string_view without_prefix(std::string_view line, std::string_view prefix) {
  std::string_view rest = line;
  // Zero unless the text starts with a number.
  const auto number_size = [](std::string_view text) -> size_t {
    const size_t start = text.find_first_not_of(' ');
    if (start == kNowhere || !is_digit(text[start])) return 0;
    return std::min(text.find_first_not_of("0123456789", start), text.size());
  };
  while (!prefix.empty() && !rest.empty()) {
    if (const size_t ours = number_size(prefix), theirs = ours ? number_size(rest) : 0; theirs) {
      prefix.remove_prefix(ours);
      rest.remove_prefix(theirs);
    } else if (prefix[0] == rest[0]) {
      prefix.remove_prefix(1);
      rest.remove_prefix(1);
    } else {
      return line;
    }
  }
  return trimmed(prefix).empty() ? rest : line;
}

bool starts_section(std::string_view line) {
  return line.starts_with("---------------  ") || line.starts_with("Current thread") ||
         line.starts_with("Native frames:") || line.starts_with("Java frames:") ||
         line.starts_with("vm_info:");
}

// Gathers the lines of one log.
struct Gathering {
  std::string_view prefix;
  std::string text = "#\n";
  size_t header_size = 0;
  bool has_error_line = false;
  bool has_sections = false;

  // False after the log's last line.
  bool add(std::string_view line) {
    line = without_prefix(line, prefix);
    text.append(line) += '\n';
    line = trimmed(line);
    has_sections = has_sections || starts_section(line);
    if (!has_sections && line.starts_with('#')) header_size = text.size();
    return line != "END." && !line.starts_with("elapsed time:");
  }

  // The console gets the header alone, and what follows it there is the application's.
  std::string finish() && {
    static const Pattern double_spaced(R"(^#\n#[^\n]*\n\n#[^\n]*\n\n#)");
    static const Pattern two_line_ends(R"(\n\n)");
    if (!has_sections) text.resize(header_size);
    // Mail and chat programs do this.
    if (double_spaced.find(text)) two_line_ends.replace_all(text, "\n");
    return std::move(text);
  }
};

}  // namespace

Result<std::vector<std::string>> find_logs(std::string saved) {
  static const Pattern quoted(
      R"(# [AT][\w ]+ Java Runtime Environment(?::| to continue\.)(?:"|\\[rn]| ?#))");
  if (const size_t banner = find_banner(saved); banner != kNowhere)
    saved = without_json(std::move(saved), banner);
  if (quoted.find(saved)) {
    return failure(
        "the hs_err log in it is in quotes or all on one line, as in a CSV export: save its lines "
        "as plain text");
  }

  // What editors, terminals and web pages do to a log on its way here.
  static const Pattern line_end(R"(\r+\n|\r)");
  static const Pattern colour(R"(\x1b\[[0-9;]*[mK])");
  static const Pattern hard_space(R"(\xc2\xa0)");
  line_end.replace_all(saved, "\n");
  colour.replace_all(saved, "");
  hard_space.replace_all(saved, " ");

  std::string_view content = saved;
  std::vector<std::string> logs;
  Gathering log;
  bool open = false;
  while (!content.empty()) {
    const std::string_view line = take_line(content);
    const size_t error = find_error_line(line);
    size_t start = line.find('#') == kNowhere ? kNowhere : find_banner(line);
    if (start == kNowhere && (!open || log.has_error_line)) start = error;
    if (start != kNowhere) {
      if (open) logs.push_back(std::move(log).finish());
      log = {.prefix = line.substr(0, start)};
      open = true;
    }
    if (!open) continue;
    log.has_error_line = log.has_error_line || error != kNowhere;
    open = log.add(line);
    if (!open) logs.push_back(std::exchange(log, {}).finish());
  }
  if (open) logs.push_back(std::move(log).finish());
  return logs;
}

Log::Log(std::string text) : text_(std::move(text)) {
  static const Pattern interruption(R"(\[thread -?\w+ also had an error\]\n?)");
  interruption.replace_all(text_, "");
  bool in_header = true;
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = lines_.emplace_back(trimmed(take_line(rest)));
    in_header = in_header && !starts_section(line);
    if (in_header && line.starts_with('#')) header_.push_back(trimmed(line.substr(1)));
  }
}

Log::Lines Log::from(std::string_view label) const {
  return {std::ranges::find_if(lines_, [&](auto line) { return line.starts_with(label); }),
          lines_.end()};
}

std::string_view Log::value(std::string_view label) const {
  const Lines found = from(label);
  return found.empty() ? "" : trimmed(found[0].substr(label.size()));
}

Log::Lines Log::block(std::string_view label) const {
  const Lines found = from(label);
  if (found.empty()) return {};
  // journald drops blank lines, so the next heading ends a block too.
  return {found.begin() + 1, std::ranges::find_if(found.subspan(1), [](std::string_view line) {
            return line.empty() || (line.ends_with(':') && line.find('=') == kNowhere);
          })};
}

}  // namespace epitaph::hs_err
