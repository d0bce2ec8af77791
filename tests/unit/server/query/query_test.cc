#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <ctime>
#include <functional>

#include "server/query/paging.h"
#include "server/query/syntax.h"
#include "server/query/times.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

// 2025-11-19T10:58:56Z, for a user five hours west of UTC.
constexpr int64_t kNow = 1'763'549'936;
const QueryClock kClock{kNow * kSecondUs, "", -5 * 3600};

// As (operator parts...), with each word as [-]key=glob.
std::string shape(const QueryNode& node) {
  if (node.type == QueryNode::kWord) {
    return fmt::format("{}{}={}", node.word.negated ? "-" : "", node.word.key,
                       node.word.value.glob);
  }
  std::string text = std::array{"", "(_", "(and", "(or", "(not"}.at(node.type);
  for (const QueryNode& part : node.parts) text += ' ' + shape(part);
  return text + ')';
}

std::string shape(std::string_view query) {
  const ParsedQuery parsed = parse_query(query);
  return parsed.mistake ? parsed.mistake->message : shape(parsed.tree);
}

TEST(Syntax, SplitsKeysFromValues) {
  EXPECT_EQ(shape(R"( -Host:a*  ns::f thread:"a b:c" frame:::g "x:y")"),
            "(_ -host=a* =ns::f thread=a b:c frame=::g =x:y)");
}

TEST(Syntax, BindsOrLeastAndTellsOperatorsFromText) {
  EXPECT_EQ(shape("a b OR c AND NOT d"), "(or (_ =a =b) (and =c -=d))");
  EXPECT_EQ(shape("-(a || b) NOT NOT (c)"), "(_ (not (or =a =b)) =c)");
  EXPECT_EQ(shape("k:a or not k:b"), "(or k=a -k=b)");
  EXPECT_EQ(shape(R"(memory or swap "OR" \OR)"), "(_ =memory =or =swap =OR =OR)");
  EXPECT_EQ(shape("(frame:operator() OR f(int))"), "(or frame=operator() =f(int))");
}

TEST(Syntax, TakesAPastedExceptionAsText) {
  EXPECT_EQ(shape("k:v java.lang.IndexOutOfBoundsException: Index -1 (not \"x) k:w"),
            "(_ k=v =java.lang.IndexOutOfBoundsException =Index =-1 =(not =\"x) k=w)");
  EXPECT_EQ(shape("(Exception in thread \"a b\" my.Error: é*) OR x"),
            "(or (_ =my.Error =é\\*) =x)");
  EXPECT_EQ(shape("  what():  vector::_M_range_check: __n"), "(_ =vector::_M_range_check =__n)");
}

TEST(Syntax, AgreesWithAnyTreeThatIsWrittenOut) {
  // Gives a query and its shape.
  const std::function<std::pair<std::string, std::string>(int)> any_tree = [&](int depth) {
    const int kind = depth == kMaxQueryDepth / 2 ? 0 : *rc::gen::element(0, 1, 2, 3);
    const bool negated = *rc::gen::arbitrary<bool>();
    const std::string sign = negated ? *rc::gen::element<std::string>("-", "!", "NOT ") : "";
    if (kind == 0)
      return std::pair<std::string, std::string>(sign + "k:f()", negated ? "-k=f()" : "k=f()");
    const auto [left, left_shape] = any_tree(depth + 1);
    const auto [right, right_shape] = any_tree(depth + 1);
    const std::string inner = fmt::format("({} {} {})", std::array{"", "_", "and", "or"}.at(kind),
                                          left_shape, right_shape);
    return std::pair(
        sign + '(' + left + std::array{"", " ", " AND ", " OR "}.at(kind) + right + ')',
        negated ? "(not " + inner + ')' : inner);
  };
  EXPECT_TRUE(rc::check([&] {
    const auto [query, expected] = any_tree(0);
    RC_ASSERT(shape(query) == expected);
  }));
}

TEST(Syntax, PlacesEveryMistakeWithinTheQuery) {
  EXPECT_TRUE(rc::check([] {
    std::string query;
    for (const std::string& part : *rc::gen::container<std::vector<std::string>>(
             rc::gen::element<std::string>("a", " ", "(", ")", "OR ", "NOT ", "-", ":", "=", ",",
                                           "\"", "\\", "é", "a.Error: ", "Caused by: "))) {
      query += part;
    }
    const ParsedQuery parsed = parse_query(query);
    for (const QueryWord& word : parsed.words)
      RC_ASSERT(word.start <= word.end && word.end <= query.size());
    if (parsed.mistake)
      RC_ASSERT(parsed.mistake->start < parsed.mistake->end && parsed.mistake->end <= query.size());
  }));
}

TEST(Syntax, RefusesWhatIsPastItsLimits) {
  EXPECT_TRUE(parse_query(std::string(kMaxQueryBytes + 1, 'a')).mistake);
  std::string words;
  for (size_t i = 0; i < kMaxQueryWords; ++i) words += "a ";
  EXPECT_FALSE(parse_query(words).mistake);
  EXPECT_TRUE(parse_query(words + "a").mistake);
}

TEST(Syntax, AnyQuotedTextMeansItself) {
  EXPECT_TRUE(rc::check([] {
    const auto piece = rc::gen::element<std::string>("a", " ", "\"", "\\", "*", ":", "-", "\u201C",
                                                     "\u00A0", "é", "(", ")", ",", "=", "OR", "|");
    std::string text;
    for (const std::string& part : *rc::gen::container<std::vector<std::string>>(piece))
      text += part;
    for (const std::string key : {"", "key"}) {
      const auto [words, tree, mistake, missing_quote] =
          parse_query((key.empty() ? "" : key + ":") + quoted_for_query(text));
      RC_ASSERT(!mistake && words.size() == 1);
      RC_ASSERT(words[0].key == key && words[0].value.text == text &&
                words[0].value.glob == literal_glob(text));
      RC_ASSERT(!words[0].negated && !words[0].value.has_wildcard && words[0].list.empty());
    }
  }));
}

TEST(Times, AreTakenAsPeopleTypeThem) {
  constexpr int64_t kMidnight = 1'763'528'400;
  for (const auto& [text, seconds] :
       std::vector<std::pair<std::string, int64_t>>{{"now", kNow},
                                                    {"2H", kNow - 7200},
                                                    {"1h30m", kNow - 5400},
                                                    {"1.5h", kNow - 5400},
                                                    {"3 days ago", kNow - 259'200},
                                                    {"Today", kMidnight},
                                                    {"yesterday", kMidnight - 86'400},
                                                    {"2025-11-19", kMidnight},
                                                    {"2025/11/19 5:58", kNow - 56},
                                                    {"2025-11-19T12:58:56+02:00", kNow}}) {
    EXPECT_EQ(parse_time(text, kClock).value_or(Period{}).start_us, seconds * kSecondUs) << text;
  }
  for (const char* text : {"", "24", "h", "-2h", "2x", "1e9h", "99999y", "2025-13-01", "2025-02-29",
                           "11/19/2025", "2025-11-19T24:00", "2025-11-19T10:58+25:00"}) {
    EXPECT_FALSE(parse_time(text, kClock)) << text;
  }
}

TEST(Times, FollowTheZonesRulesForTheirDate) {
  const QueryClock berlin{kNow * kSecondUs, "Europe/Berlin", 3600};
  const auto period = [&](const char* text) { return parse_time(text, berlin).value_or(Period{}); };
  EXPECT_EQ(period("2025-07-01 12:00").start_us, period("2025-07-01T10:00Z").start_us);
  EXPECT_EQ(period("2025-01-01").start_us, period("2024-12-31T23:00Z").start_us);
  EXPECT_EQ(period("2025-10-26").end_us - period("2025-10-26").start_us, 25 * 3600 * kSecondUs);
  for (const char* name : {"Mars/Olympus", "/etc/localtime", "Europe/../Europe/Berlin", "Europe"}) {
    EXPECT_FALSE(QueryClock(0, name, 0).is_zone_known) << name;
  }
}

TEST(Times, AgreeWithTheCLibrary) {
  EXPECT_TRUE(rc::check([] {
    const time_t seconds = *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, 253'402'300'800));
    const int micro = *rc::gen::inRange(0, 1'000'000);
    std::tm utc{};
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &utc));
    const auto parsed = parse_time(fmt::format("{}.{:06}Z", text.data(), micro), kClock);
    RC_ASSERT(parsed.value_or(Period{-1}).start_us == seconds * kSecondUs + micro);
  }));
}

TEST(Cursor, ResumesFromItsTokenAndFromNothingShorter) {
  EXPECT_TRUE(rc::check([] {
    const auto any = rc::gen::inRange<int64_t>(0, INT64_MAX / 2);
    const std::string token =
        Cursor{*any, {*any, {*any, *any}}, {*any, -*any, *any}, {*any}}.token();
    Cursor cursor;
    RC_ASSERT(static_cast<bool>(cursor.resume(token)) && cursor.token() == token);
    RC_ASSERT(!cursor.resume(token.substr(0, *rc::gen::inRange<size_t>(1, token.size()))));
  }));
}

}  // namespace
}  // namespace epitaph
