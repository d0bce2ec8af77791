#include "schema/text/text.h"

#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace epitaph {
namespace {

using namespace std::string_literals;

// Protobuf is the judge: it refuses a whole message for one bad byte in a string.
bool protobuf_accepts(const std::string& text) {
  google::protobuf::BytesValue bytes;
  bytes.set_value(text);
  const google::protobuf::LogSilencer quiet;
  return google::protobuf::StringValue().ParseFromString(bytes.SerializeAsString());
}

TEST(Text, EscapesOnlyTheBytesThatAreNoCharacter) {
  EXPECT_EQ(valid_utf8("caf\xc3\xa9 \xe2\x82"), "caf\xc3\xa9 \\xe2\\x82");
  EXPECT_EQ(valid_utf8("\xc0\x80"), "\\xc0\\x80");
  EXPECT_EQ(valid_utf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");
  EXPECT_EQ(valid_utf8("a\0b"s), "a\0b"s);
}

TEST(Text, DisarmsWhatSteersATerminal) {
  EXPECT_EQ(for_terminal("\x1b[2J\a\r\n\t\x7f"), "\\x1b[2J\\x07\\r\\n\\t\\x7f");
  EXPECT_EQ(for_terminal("\xc2\x9b|\x9b"), "\\u009b|\\x9b");
  EXPECT_EQ(for_terminal("\xe2\x80\xae\xe2\x80\xac|\xe2\x80\xa8"), "\\u202e\\u202c|\\u2028");
  EXPECT_EQ(for_terminal("日本語"), "日本語");
  EXPECT_EQ(lines_for_terminal("a\r\n\tb\rc"), "a\n\tb\\rc");
}

TEST(Text, EscapesForJson) {
  std::string out;
  append_json_escaped(out, "\"\\\n\x01\xff\xc2\x9b");
  EXPECT_EQ(out, R"(\"\\\n\u0001\\xff\u009b)");
}

TEST(Text, TellsTextFromBinary) {
  EXPECT_TRUE(is_text("entry 1\n\tentry 2 \x1b[1m"));
  EXPECT_TRUE(is_text("cut in a character \xe2\x82"));
  EXPECT_FALSE(is_text("a\0b"s));
  EXPECT_FALSE(is_text("\xde\xad\xbe\xef"));
}

RC_GTEST_PROP(Text, AnyBytesBecomeValid, (const std::string& bytes)) {
  const std::string text = valid_utf8(bytes);
  RC_ASSERT(protobuf_accepts(text));
  RC_ASSERT((text == bytes) == protobuf_accepts(bytes));
}

RC_GTEST_PROP(Text, NoControlReachesATerminal, (const std::string& bytes)) {
  const std::string text = for_terminal(bytes);
  RC_ASSERT(protobuf_accepts(text));
  RC_ASSERT(std::ranges::none_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }));
}

RC_GTEST_PROP(Text, ShortensBetweenCharacters, (const std::string& bytes, uint8_t limit)) {
  const std::string text = shortened("é日" + valid_utf8(bytes), limit % 16);
  RC_ASSERT(text.size() <= limit % 16U);
  RC_ASSERT(protobuf_accepts(text));
}

}  // namespace
}  // namespace epitaph
