// What the client records and the handler formats is what snprintf would have made.
#include "handler/region/pieces.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <climits>
#include <string>

#include "client/safe/callbacks.h"

namespace {

template <typename... Arguments>
std::string ours(const std::string& format, Arguments... arguments) {
  std::string bytes(epitaph::handoff::kBlobBytes, '\0');
  uint32_t size = 0;
  epitaph_output out{&size, bytes.data(), 0, epitaph::handoff::kBlobBytes};
  epitaph_print(&out, format.c_str(), arguments..., 0);
  return epitaph::join_pieces(bytes.substr(0, size)).value();
}

template <typename... Arguments>
std::string libcs(const std::string& format, Arguments... arguments) {
  char text[512];
  snprintf(text, sizeof text, format.c_str(), arguments...);
  return text;
}

std::string any_format(const std::string& flags, int most_precision) {
  std::string format = "<%";
  for (const char flag : flags) format.append(*rc::gen::inRange(0, 4) == 0 ? 1 : 0, flag);
  if (*rc::gen::arbitrary<bool>()) format += std::to_string(*rc::gen::inRange(1, 30));
  if (*rc::gen::arbitrary<bool>())
    format += "." + std::to_string(*rc::gen::inRange(0, most_precision));
  return format;
}

RC_GTEST_PROP(Print, Integers, (int64_t value)) {
  const std::string length =
      *rc::gen::element<std::string>("", "h", "hh", "l", "ll", "z", "j", "t");
  const std::string format =
      any_format("-0#+ ", 25) + length + *rc::gen::elementOf(std::string("diuoxX")) + ">";
  RC_ASSERT(ours(format, value) == libcs(format, value));
}

RC_GTEST_PROP(Print, Strings, (const std::string& text)) {
  const std::string format = any_format("-", 25) + "s>";
  RC_ASSERT(ours(format, text.c_str()) == libcs(format, text.c_str()));
}

RC_GTEST_PROP(Print, Floats, (double value)) {
  const std::string format = any_format("-0+#", 20) + *rc::gen::elementOf(std::string("aefgG"));
  RC_ASSERT(ours(format, value) == libcs(format, value));
}

TEST(Print, MixedArguments) {
  EXPECT_EQ(ours("%ld %p %c 100%% %.1Lf", LONG_MIN, 0x10L, 'x', 2.5L),
            "-9223372036854775808 0x10 x 100% 2.5");
  EXPECT_EQ(ours("%*d|%.*s|%.*s|%s", -3, 1, 2, "abc", -1, "abc", nullptr), "1  |ab|abc|(null)");
}

TEST(Print, ShowsAConversionThatItRefuses) {
  EXPECT_EQ(ours("%n %m %d", nullptr, 1), "%n %m 1");
  EXPECT_EQ(ours("50%"), "50%");
}

RC_GTEST_PROP(Print, AnyConversionStaysBounded, ()) {
  const auto text =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("%*.99$-hlnsfd")));
  const epitaph::handoff::Piece piece{epitaph::handoff::Piece::kConversion,
                                      static_cast<uint16_t>(text.size())};
  const auto joined =
      epitaph::join_pieces(std::string(reinterpret_cast<const char*>(&piece), sizeof piece) + text);
  RC_ASSERT(joined.value().size() <= epitaph::handoff::kBlobBytes + 1);
}

}  // namespace
