#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <ctime>

#include "server/query/paging.h"
#include "server/query/syntax.h"
#include "server/query/times.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

// 2025-11-19T10:58:56Z, for a user five hours west of UTC.
constexpr int64_t kNow = 1'763'549'936;
constexpr QueryClock kClock{kNow * kSecondUs, -5 * 3600};

TEST(Syntax, SplitsKeysFromValues) {
  const auto [words, mistake] = parse_query(R"( -Host:a*  ns::f thread:"a b:c" frame:::g "x:y")");
  ASSERT_FALSE(mistake);
  std::string seen;
  for (const QueryWord& word : words)
    seen += fmt::format("{:d}|{}|{};", word.negated, word.key, word.glob);
  EXPECT_EQ(seen, "1|host|a*;0||ns::f;0|thread|a b:c;0|frame|::g;0||x:y;");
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
    const auto piece =
        rc::gen::element<std::string>("a", " ", "\"", "\\", "*", ":", "-", "\u201C", "\u00A0", "é");
    std::string text;
    for (const std::string& part : *rc::gen::container<std::vector<std::string>>(piece))
      text += part;
    for (const std::string key : {"", "key"}) {
      const auto [words, mistake] =
          parse_query((key.empty() ? "" : key + ":") + quoted_for_query(text));
      RC_ASSERT(!mistake && words.size() == 1);
      RC_ASSERT(words[0].key == key && words[0].text == text &&
                words[0].glob == literal_glob(text));
      RC_ASSERT(!words[0].negated && !words[0].has_wildcard);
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
    const std::string token = Cursor{*any, {*any, *any}, *any, *any}.token();
    RC_ASSERT(!Cursor{.frontier = Frontier(1)}.resume(token));
    Cursor cursor{.frontier = Frontier(2)};
    RC_ASSERT(static_cast<bool>(cursor.resume(token)) && cursor.token() == token);
    RC_ASSERT(!cursor.resume(token.substr(0, *rc::gen::inRange<size_t>(1, token.size()))));
  }));
}

}  // namespace
}  // namespace epitaph
