#include "schema/redact/extent.h"

#include <optional>

namespace epitaph::redaction {
namespace {

// A whole PEM block, whose first line has spaces.
std::optional<std::string_view> pem_at(const Source& source, size_t begin) {
  if (!source.has(begin, "-----BEGIN")) return std::nullopt;
  const size_t footer = source.find(Stop::kPemFooter, begin);
  if (footer == source.size()) return source.part(begin, source.find(Stop::kNotPem, begin));
  const size_t label = source.skip(footer + 5, [](char c) { return c != '-'; });
  return source.part(begin, source.skip(label, [](char c) { return c == '-'; }));
}

std::optional<std::string_view> quoted_at(const Source& source, size_t begin) {
  if (source.has(begin, "&quot;"))
    return source.part(begin + 6, source.find(Stop::kEntity, begin + 6));
  begin = skip_string_type(source, begin);
  const size_t inside = source.skip_quote(begin);
  if (inside == begin) return std::nullopt;
  // The quote closes a string that ends in "password=".
  if (source.has(inside, ",\"") || source.has(inside, ", \"") || source.has(inside, " + "))
    return std::string_view();
  if (is_one_of(source.at(inside), "})") && is_blank(source.at(inside + 1)))
    return std::string_view();
  const size_t pem_end = inside + pem_at(source, inside).value_or("").size();
  return source.part(inside, std::max(pem_end, source.closing_quote(begin)));
}

// {a;b}, [a, b] or Login(a, b). Not the start of {noop}a.
std::optional<std::string_view> bracketed_at(const Source& source, size_t begin) {
  const size_t open = source.skip(begin, in_name);
  if (!is_one_of(source.at(open), "([{") || source.has(open, "{{ ")) return std::nullopt;
  size_t close = source.closing_bracket(open);
  if (close == kNowhere) return std::nullopt;
  const size_t line_end = source.find(Stop::kLineEnd, open);
  if (close > line_end && line_end != source.skip(open + 1, is_space)) return std::nullopt;
  const char next = source.at(close + 1);
  // ODBC doubles a brace in a value.
  if (source.has(close, "}}") && is_alphanumeric(source.at(close + 2))) {
    return source.part(begin, std::min(line_end, source.find(Stop::kSemicolon, close)));
  }
  if (!is_blank(next) && !is_one_of(next, ",;&)]}>\"'\\")) return std::nullopt;
  return open > begin ? source.part(begin, close + 1) : source.part(open + 1, close);
}

// YAML's "|" and ">-", and the lines below that are indented as far as the first.
std::optional<std::string_view> block_at(const Source& source, size_t begin) {
  constexpr size_t kLongest = 16 << 10;
  const size_t line_end = begin + 1 + is_one_of(source.at(begin + 1), "+-");
  if (!is_one_of(source.at(begin), "|>") || source.at(line_end) != '\n') return std::nullopt;
  const size_t first = source.skip(line_end + 1, is_space);
  const std::string_view indent = source.part(line_end, first);
  const size_t own_start = source.skip_back(begin, [](char c) { return c != '\n'; });
  if (indent.size() - 1 <= source.skip(own_start, is_space) - own_start) return std::nullopt;
  const std::string_view lines = source.part(first, first + kLongest);
  size_t end = lines.find('\n');
  while (end != kNowhere && lines.substr(end).starts_with(indent)) end = lines.find('\n', end + 1);
  return lines.substr(0, end);
}

std::string_view bare_at(const Source& source, size_t begin, Setting setting) {
  if (source.has(begin, "{{ ")) {
    if (const size_t close = source.closing_bracket(begin);
        close < source.find(Stop::kLineEnd, begin))
      return source.part(begin, close + 1);
  }
  size_t end = source.find(setting == Setting::kLine       ? Stop::kLineEnd
                           : setting == Setting::kArgument ? Stop::kArgumentEnd
                                                           : Stop::kWordEnd,
                           begin);
  if (setting == Setting::kParameter) end = std::min(end, source.find(Stop::kAmpersand, begin));
  if (setting == Setting::kProperty) end = std::min(end, source.find(Stop::kSemicolon, begin));
  if (setting >= Setting::kProperty && end > begin && source.at(end) == ' ' &&
      source.at(end - 1) != ',') {
    const size_t field_end = source.find(Stop::kFieldEnd, begin);
    if (!ends_line(source.at(field_end)))
      end = std::max(end, source.skip_back(field_end, is_space));
  }
  const std::string_view value = source.part(begin, end);
  return source.is_prose() && setting != Setting::kLine ? without_punctuation(value) : value;
}

}  // namespace

std::string_view value_at(const Source& source, size_t begin, Setting setting) {
  for (const auto read : {pem_at, quoted_at, bracketed_at, block_at}) {
    if (const auto value = read(source, begin)) return *value;
  }
  return bare_at(source, begin, setting);
}

size_t skip_string_type(const Source& source, size_t i) {
  // Python's b'...', and SQL's N'...'.
  if (is_one_of(source.at(i), "burEN") && is_quote(source.at(i + 1))) return i + 1;
  // Erlang's binary, and what PHP's var_dump, Xdebug and serialize write. A length may part each.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kTypes = {
      {{"<<", ""}, {"string(", ") "}, {"string ", ""}, {"s:", ":"}}};
  for (const auto& [start, end] : kTypes) {
    if (!source.has(i, start)) continue;
    const size_t after = end.empty() ? i + start.size() : source.skip(i + start.size(), is_digit);
    const size_t quote = after + end.size();
    if (source.part(after, quote) == end && source.skip_quote(quote) > quote) return quote;
  }
  return i;
}

std::string_view argument_at(const Source& source, size_t begin) {
  const bool is_whole = !source.is_prose() && begin > 0 && source.at(begin - 1) == '\0';
  return is_whole ? source.part(begin, source.find(Stop::kLineEnd, begin))
                  : value_at(source, begin, Setting::kArgument);
}

std::string_view without_punctuation(std::string_view value) {
  constexpr size_t kReach = 100;
  for (int left = 8; left > 0 && !value.empty(); --left) {
    const std::string_view tail = value.substr(value.size() - std::min(value.size(), kReach));
    const size_t bracket = std::string_view(")]}>").find(value.back());
    const bool is_outside = bracket == kNowhere ? is_one_of(value.back(), ",;")
                                                : std::ranges::count(tail, value.back()) >
                                                      std::ranges::count(tail, "([{<"[bracket]);
    if (!is_outside) break;
    value.remove_suffix(1);
  }
  return value;
}

size_t next_argument(const Source& source, size_t i) {
  size_t gap = source.skip_quote(i);
  const bool quoted = gap > i;
  const bool listed = source.at(gap) == ',';
  gap += listed;
  const size_t next =
      source.at(gap) == '\0' && !source.is_prose() ? gap + 1 : source.skip(gap, is_space);
  // In "the option '--token' is wrong", no argument follows.
  if (quoted && source.skip_quote(next) == next) return i;
  return next > gap || listed ? next : i;
}

}  // namespace epitaph::redaction
