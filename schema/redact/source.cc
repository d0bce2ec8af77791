#include "schema/redact/source.h"

namespace epitaph::redaction {

size_t Source::search(Searched& searched, size_t i, auto matches) const {
  size_t match = std::min(i, size());
  for (; match < size(); ++match) {
    if (match >= searched.from && match <= searched.match) {
      searched.from = std::min(searched.from, i);
      return searched.match;
    }
    if (matches(match)) break;
  }
  searched = {i, match};
  return match;
}

bool Source::is_closing_quote(size_t i) const {
  const size_t after = skip_quote(i);
  return after > i && (is_blank(at(after)) || is_one_of(at(after), ",}])>/"));
}

// Whether "name=" stands at `i` or, if `spaced`, also "name: ", "name -> " or "User Id=".
bool Source::is_named(size_t i, size_t shortest, bool spaced) const {
  size_t end = skip(i, in_name);
  // With digits and both cases, it is rather a part of a password.
  const auto has_any = [&](auto kind) { return std::ranges::any_of(part(i, end), kind); };
  if (has_any(is_digit) && has_any(is_upper) && has_any(is_lower)) return false;
  if (!is_letter(at(i)) || end - i < shortest) return false;
  if (spaced && at(end) == ' ' && is_upper(at(i))) end = skip(end + 1, is_letter);
  return at(end) == '=' || (spaced && (has(end, ": ") || has(end, " -> ") || has(end, " = ")));
}

bool Source::ends_word(size_t i) const {
  // A password can have these characters, but seldom before such a name.
  constexpr size_t kShortestName = 3;
  const char c = text_[i];
  if (c == ',' && skip_quote(i + 1) > i + 1) return true;
  if (c == ',' || c == ';' || c == '&') return is_named(i + 1, kShortestName, true);
  return is_blank(c) || is_closing_quote(i) || has(i, "</");
}

bool Source::ends_field(size_t i) const {
  const char c = text_[i];
  const char next = at(i + 1);
  if (c == ',' || c == ';') return ends_line(next) || is_named(i + 1 + (next == ' '), 1, true);
  if (c == ')' || c == '}' || c == ']') return is_blank(next) || is_one_of(next, ",;.)}]\"'");
  // The second is Go's "{User:app Host:db}".
  if (c == ' ')
    return is_named(i + 1, 1, false) || (is_letter(next) && at(skip(i + 1, in_name)) == ':');
  return ends_line(c) || is_closing_quote(i);
}

size_t Source::find(Stop stop, size_t i) const {
  const auto first = [&](auto matches) {
    return search(stops_[static_cast<size_t>(stop)], i, matches);
  };
  const auto first_text = [&](std::string_view what) {
    return first([&](size_t j) { return has(j, what); });
  };
  switch (stop) {
    case Stop::kLineEnd:
      return first([&](size_t j) { return ends_line(text_[j]); });
    case Stop::kArgumentEnd:
      return first([&](size_t j) { return is_blank(text_[j]) || is_closing_quote(j); });
    case Stop::kWordEnd:
      return first([&](size_t j) { return ends_word(j); });
    case Stop::kFieldEnd:
      return first([&](size_t j) { return ends_field(j); });
    case Stop::kNextOption:
      return first_text(" -");
    case Stop::kNextItem:
      return first_text(", ");
    case Stop::kAmpersand:
      return first_text("&");
    case Stop::kSemicolon:
      return first_text(";");
    case Stop::kAtSign:
      return first_text("@");
    case Stop::kClosingTag:
      return first_text("</");
    case Stop::kEntity:
      return first(
          [&](size_t j) { return ends_line(text_[j]) || has(j, "&quot;") || has(j, "&lt;"); });
    case Stop::kPemFooter:
      return first_text("-----END");
    case Stop::kNotPem:
      return first([&](size_t j) {
        return !in_name(text_[j]) && !is_blank(text_[j]) && !is_one_of(text_[j], "+/=\\:,%");
      });
    case Stop::kCurl:
      return first(
          [&](size_t j) { return has(j, "curl") && !in_name(at(j - 1)) && !in_name(at(j + 4)); });
    case Stop::kCount:
      break;
  }
  return size();
}

size_t Source::closing_quote(size_t i) const {
  const size_t inside = skip_quote(i);
  const char quote = at(inside - 1);
  const size_t escapes = inside - 1 - i;
  const auto closes = [&](size_t j) {
    if (text_[j] != quote) return ends_line(text_[j]);
    // How a shell's word has a quote inside quotes.
    for (size_t back = 0; back < 5; ++back) {
      if (has(j - back, R"('"'"')") || (back < 4 && has(j - back, R"('\'')"))) return false;
    }
    // Each level of escaping doubles the backslashes, and adds one.
    const size_t backslashes = j - skip_back(j, [](char c) { return c == '\\'; });
    // SQL doubles a quote, and a toString() does not escape it at all.
    return backslashes % (2 * escapes + 2) == escapes && !is_alphanumeric(at(j + 1)) &&
           (at(j + 1) != quote || escapes > 0);
  };
  const size_t end = search(quotes_[2 * escapes + (quote == '"')], inside, closes);
  return at(end) == quote ? end - escapes : end;
}

size_t Source::closing_bracket(size_t i) const {
  if (brackets_.empty()) {
    std::array<std::vector<size_t>, 3> open;
    for (size_t j = 0; j < size(); ++j) {
      const size_t kind = std::string_view("([{)]}").find(text_[j]);
      if (kind == kNowhere) continue;
      std::vector<size_t>& unclosed = open[kind % open.size()];
      if (kind < open.size()) {
        unclosed.push_back(brackets_.size());
        brackets_.emplace_back(j, kNowhere);
      } else if (!unclosed.empty()) {
        brackets_[unclosed.back()].second = j;
        unclosed.pop_back();
      }
    }
  }
  const auto found = std::ranges::lower_bound(brackets_, std::pair(i, size_t{0}));
  return found != brackets_.end() && found->first == i ? found->second : kNowhere;
}

}  // namespace epitaph::redaction
