#include "schema/redact/scanner.h"

#include <bit>
#include <cstdint>

#include "schema/redact/percent.h"
#include "schema/redact/rules.h"

namespace epitaph::redaction {
namespace {

// A rule is asked only where it can start, which makes the scan several times as fast.
struct Rule {
  Finding (*find)(const Source&, const Word&);
  std::string_view first;  // the word starts with one of these; empty for any
  std::string_view next;   // and one of these follows it
};

constexpr std::string_view kGap(" \t\0,\"'\\", 7);

constexpr std::array kRules = std::to_array<Rule>({
    {assignment, "", "=: \t\"'\\[])&%|"},
    {pair_or_call, "", "(,\"'\\"},
    {mention, "", " \t"},
    {element, "", "> \"'&"},
    {named_value, "", "=:> \t[\"'\\"},
    {sql_login, "iIrRpP", " \t\r\n"},
    {sql_column, "", ",)`\""},
    {flag_value, "-", kGap},
    {user_flag, "-", ""},
    {curl_flag, "-", ""},
    {program_password, "", kGap},
    {redis_auth, "aA", kGap},
    {redis_field, "", "\"'\\"},
    {redis_user, "sSu", kGap},
    {haproxy_login, "s", " \t"},
    {known_token, "", ""},
    {private_key, "", kGap},
    {url_password, "", ":/"},
    {cut_url_password, "", ":"},
});

// For each character, a bit for each rule that allows it.
constexpr auto rules_by(std::string_view Rule::* allowed) {
  std::array<uint32_t, 256> bits{};
  for (size_t rule = 0; rule < kRules.size(); ++rule) {
    const std::string_view set = kRules[rule].*allowed;
    for (size_t c = 0; c < bits.size(); ++c)
      bits[c] |= (set.empty() || is_one_of(static_cast<char>(c), set)) << rule;
  }
  return bits;
}

constexpr auto kByFirst = rules_by(&Rule::first);
constexpr auto kByNext = rules_by(&Rule::next);

// Most words of an hs_err log are addresses and figures, at which no rule starts.
bool is_figure(const Source& source, const Word& word) {
  constexpr size_t kLongestAddress = 18;
  const char next = source.at(word.end);
  return is_digit(word.text[0]) && next != ':' && next != '=' &&
         (is_digit(word.text.back()) || word.text.starts_with("0x")) &&
         word.text.size() <= kLongestAddress;
}

std::vector<Finding> ask_rules(std::string_view text, Syntax syntax) {
  const Source source(text, syntax);
  std::vector<Finding> findings;
  for (size_t end = 0; end < text.size(); ++end) {
    if (!in_name(text[end])) continue;
    const size_t start = end;
    while (end < text.size() && in_name(text[end])) ++end;
    const Word word{text.substr(start, end - start), start, end};
    if (is_figure(source, word)) continue;
    unsigned rules =
        kByFirst[static_cast<uint8_t>(text[start])] & kByNext[static_cast<uint8_t>(source.at(end))];
    for (; rules != 0; rules &= rules - 1) {
      const Finding finding = kRules[std::countr_zero(rules)].find(source, word);
      if (finding.secrecy != Secrecy::kNone && !finding.value.empty()) findings.push_back(finding);
    }
  }
  return findings;
}

// The rules read what a URL escapes as they read any text, so that none has to know of escapes.
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
void add_escaped(std::string_view text, int depth, std::vector<Finding>& findings) {
  for (size_t from = 0; const auto part = UnescapedPart::next(text, from);) {
    std::vector<Finding> inner = ask_rules(part->text(), Syntax::kProse);
    if (depth > 1) add_escaped(part->text(), depth - 1, inner);
    for (const auto& [value, secrecy] : inner) {
      if (const std::string_view original = part->original(value); !original.empty())
        findings.push_back({original, secrecy});
    }
  }
}

}  // namespace

std::vector<Finding> scan(std::string_view text, Syntax syntax) {
  // A URL in a parameter of a URL in a parameter.
  constexpr int kDeepestEscape = 2;
  std::vector<Finding> findings = ask_rules(text, syntax);
  add_escaped(text, kDeepestEscape, findings);
  std::ranges::stable_sort(findings, {}, [](const Finding& each) { return each.value.data(); });
  return findings;
}

}  // namespace epitaph::redaction
