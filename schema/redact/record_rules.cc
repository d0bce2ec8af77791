// Values that markup and records set apart from their names.
#include "schema/redact/extent.h"
#include "schema/redact/rules.h"

namespace epitaph::redaction {
namespace {

constexpr size_t kLongestRecord = 300;

// A property list has <string>.
bool labels_value(const Source& source, const Word& word) {
  return word.ends_in("value") || source.has(word.start - 1, "<string>");
}

// The text of the element whose opening tag ends at `tag_end`. It has none if it has children.
std::string_view content_at(const Source& source, size_t tag_end) {
  size_t begin = source.skip(tag_end + 1, is_blank);
  size_t end = source.find(Stop::kClosingTag, begin);
  if (end == source.size()) end = source.find(Stop::kLineEnd, begin);
  end = source.skip_back(end, is_blank);
  if (source.has(begin, "<value>")) return source.part(begin + 7, end);
  if (source.has(begin, "<![CDATA[")) return source.part(begin + 9, end - 3);
  return source.at(begin) == '<' ? std::string_view() : source.part(begin, end);
}

// What `name="db.password"`, `<name>db.password` and their like say, where `label` is the "name".
NameKind kind_labelled(const Source& source, const Word& label) {
  if (!label.ends_in("name") && !label.ends_in("key") && !label.is("field") &&
      !label.is("property"))
    return NameKind::kPlain;
  const size_t name = source.skip(label.end, [](char c) { return is_one_of(c, "\\\"' =:>"); });
  const std::string_view text =
      source.part(name, source.skip(name, [](char c) { return in_name(c) || c == '/'; }));
  return kind_of(text, is_written_as_setting(text));
}

// The most secret name among the words of [begin, end), after the last value there.
NameKind kind_among(const Source& source, size_t begin, size_t end) {
  NameKind kind = NameKind::kPlain;
  for (size_t i = begin; i < end; ++i) {
    const Word word = source.word_at(i);
    const bool starts_item = word.text == "-" || word.text.starts_with("value");
    if (starts_item || labels_value(source, word)) kind = NameKind::kPlain;
    kind = std::max(kind, kind_labelled(source, word));
    i = word.end;
  }
  return kind;
}

bool bounds_record(const Source& source, size_t i) {
  return is_one_of(source.at(i), "{}()") || source.has(i, "/>") || source.has(i, "<prop") ||
         source.has(i, "</prop");
}

}  // namespace

Finding element(const Source& source, const Word& word) {
  // <entry key="password">a</entry>
  if (is_quote(source.at(word.end)) && source.at(word.end + 1) == '>' &&
      source.at(word.start - 2) == '=') {
    return judged(kind_of(word.text, is_written_as_setting(word.text)),
                  content_at(source, word.end + 1));
  }
  // A part of a form: name="password", an empty line, and the value.
  if (source.has(word.end, "\"\n\n") || source.has(word.end, "\"\r\n\r\n")) {
    const size_t begin = source.skip(word.end + 1, is_blank);
    if (!source.has(word.start - 6, "name=\"")) return {};
    return judged(kind_of(word.text, false),
                  source.part(begin, source.find(Stop::kLineEnd, begin)));
  }
  if (source.has(word.end, "&gt;") && source.has(word.start - 4, "&lt;")) {
    const size_t begin = word.end + 4;
    return judged(kind_of(word.text, false), source.part(begin, source.find(Stop::kEntity, begin)));
  }
  // The name may have a namespace.
  const size_t start =
      source.at(word.start - 1) == ':' ? source.skip_back(word.start - 1, in_name) : word.start;
  if (source.at(start - 1) != '<' || !is_one_of(source.at(word.end), "> ")) return {};
  const NameKind kind = kind_of(word.text, false);
  if (kind == NameKind::kPlain) return {};
  const size_t tag_end = source.skip(word.end, [](char c) { return c != '>'; });
  if (source.at(tag_end) != '>' || source.at(tag_end - 1) == '/') return {};
  // In a line of usage, nothing closes "<password>".
  const size_t close = source.find(Stop::kClosingTag, tag_end);
  const bool is_closed =
      source.has(close + 2, source.part(start, word.end)) || source.has(close + 2, "value>");
  if (!is_closed && !is_alphanumeric(source.at(tag_end + 1))) return {};
  return judged(kind, content_at(source, tag_end));
}

Finding named_value(const Source& source, const Word& word) {
  if (!labels_value(source, word) || source.at(word.start - 1) == '/') return {};
  const size_t sign = source.skip(source.skip_quote(word.end), is_space);
  // Spring has "field 'password': rejected value [a]".
  const bool has_sign = is_one_of(source.at(sign), "=:>");
  if (!has_sign && !is_one_of(source.at(sign), "['\"")) return {};
  size_t start = word.start;
  while (start > 0 && word.start - start < kLongestRecord && !bounds_record(source, start - 1))
    --start;
  NameKind kind = kind_among(source, start, word.start);
  const size_t begin = source.skip(sign + has_sign + source.has(sign, "=>"), is_space);
  const bool is_line = ends_line(source.at(source.skip_back(word.start, is_space) - 1));
  const std::string_view value =
      source.at(sign) == '>' ? content_at(source, sign)
                             : value_at(source, begin, is_line ? Setting::kLine : Setting::kField);
  if (kind == NameKind::kPlain && !value.empty() && source.at(sign) != '>') {
    // The name can come second, in a record that has only this value.
    const size_t after = std::min(begin + value.size(), source.size());
    size_t end = after;
    while (end - after < kLongestRecord && end < source.size() && !bounds_record(source, end))
      ++end;
    if (bounds_record(source, end) && source.part(after, end).find("alue") == kNowhere)
      kind = kind_among(source, after, end);
  }
  return judged(kind, value);
}

}  // namespace epitaph::redaction
