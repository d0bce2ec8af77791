#include "schema/text/text.h"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>

namespace epitaph {
namespace {

// Calls `valid` with each run of characters and `invalid` with each byte between them.
void split_runs(std::string_view bytes, auto valid, auto invalid) {
  while (!bytes.empty()) {
    const size_t length = utf8::find_invalid(bytes.begin(), bytes.end()) - bytes.begin();
    valid(bytes.substr(0, length));
    if (length == bytes.size()) return;
    invalid(static_cast<unsigned char>(bytes[length]));
    bytes.remove_prefix(length + 1);
  }
}

void append_byte(std::string& out, unsigned byte) { out += fmt::format("\\x{:02x}", byte); }

bool steers_terminal(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

// Copies plain ASCII and harmless characters, and gives the rest to `escape`.
void append_escaped(std::string& out, std::string_view text, auto is_special, auto escape) {
  for (const char* next = text.begin(); next != text.end();) {
    const char* start = next;
    next =
        std::find_if(next, text.end(), [&](char c) { return c < ' ' || c > '~' || is_special(c); });
    out.append(start, next);
    if (next == text.end()) return;
    start = next;
    const char32_t c = utf8::unchecked::next(next);
    if (c < 0x80 || steers_terminal(c)) {
      escape(c, std::string_view(next, text.end()));
    } else {
      out.append(start, next);
    }
  }
}

void append_unicode(std::string& out, char32_t c) {
  out += fmt::format("\\u{:04x}", static_cast<unsigned>(c));
}

std::string visible(std::string_view bytes, bool keep_lines) {
  std::string out;
  out.reserve(bytes.size());
  const auto escape = [&](char32_t c, std::string_view rest) {
    if (c == '\n') {
      out += keep_lines ? "\n" : "\\n";
    } else if (c == '\t') {
      out += keep_lines ? "\t" : "\\t";
    } else if (c == '\r') {
      if (!keep_lines || !rest.starts_with('\n')) out += "\\r";
    } else if (c < 0x80) {
      append_byte(out, c);
    } else {
      append_unicode(out, c);
    }
  };
  split_runs(
      bytes,
      [&](std::string_view run) { append_escaped(out, run, [](char) { return false; }, escape); },
      [&](unsigned byte) { append_byte(out, byte); });
  return out;
}

}  // namespace

std::string valid_utf8(std::string_view bytes) {
  std::string out;
  split_runs(
      bytes, [&](std::string_view run) { out += run; },
      [&](unsigned byte) { append_byte(out, byte); });
  return out;
}

std::string for_terminal(std::string_view bytes) { return visible(bytes, false); }

std::string lines_for_terminal(std::string_view bytes) { return visible(bytes, true); }

void append_json_escaped(std::string& out, std::string_view bytes) {
  const auto is_special = [](char c) { return c == '"' || c == '\\'; };
  const auto escape = [&](char32_t c, std::string_view) {
    if (c == '"' || c == '\\' || c == '\n') {
      out += '\\';
      out += c == '\n' ? 'n' : static_cast<char>(c);
    } else {
      append_unicode(out, c);
    }
  };
  split_runs(
      bytes, [&](std::string_view run) { append_escaped(out, run, is_special, escape); },
      [&](unsigned byte) { append_byte(out += '\\', byte); });
}

bool is_text(std::string_view bytes) {
  // Text may have been cut in its last character, and may carry a terminal's escapes.
  constexpr ptrdiff_t kLongestFragment = 3;
  constexpr ptrdiff_t kShortestCutText = 8;
  const char* stop = utf8::find_invalid(bytes.begin(), bytes.end());
  const bool cut =
      bytes.end() - stop <= kLongestFragment && stop - bytes.begin() >= kShortestCutText;
  if (stop != bytes.end() && !cut) return false;
  return std::ranges::none_of(
      bytes, [](unsigned char c) { return c < '\a' || (c > '\r' && c < ' ' && c != '\x1b'); });
}

std::string shortened(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  const std::string_view mark = std::string_view("...").substr(0, limit);
  size_t length = limit - mark.size();
  while (length > 0 && (text[length] & 0xc0) == 0x80) --length;
  return std::string(text.substr(0, length)).append(mark);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos) return text.substr(text.size());
  return text.substr(start, text.find_last_not_of(kSpace) + 1 - start);
}

std::string with_numbers_masked(std::string_view text) {
  std::string masked;
  for (size_t at = 0; at < text.size();) {
    if (text[at] < '0' || text[at] > '9') {
      masked += text[at++];
    } else {
      masked += 'N';
      at = text.find_first_not_of("0123456789abcdefx", at);
    }
  }
  return masked;
}

std::string lower_case(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return out;
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace epitaph
