#include "handler/unwind/hotspot/java_text.h"

#include <cstdint>
#include <locale>

namespace epitaph::hotspot {

std::string to_utf8(const std::u16string& units) {
  std::u8string bytes(units.size() * 3, u8'\0');
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = bytes.data();
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), read, bytes.data(),
           bytes.data() + bytes.size(), written);
  return {bytes.data(), written};
}

std::string standard_utf8(std::string text) {
  constexpr size_t kPairSize = 6;
  for (size_t at = text.find('\xed'); at != text.npos; at = text.find('\xed', at + 1)) {
    const auto byte = [&](size_t index) { return static_cast<uint8_t>(text[at + index]); };
    if (text.size() - at < kPairSize || byte(1) >> 4 != 0xa || byte(2) >> 6 != 2 ||
        byte(3) != 0xed || byte(4) >> 4 != 0xb || byte(5) >> 6 != 2) {
      continue;
    }
    const auto ten_bits = [&](size_t index) {
      return static_cast<char16_t>((byte(index) & 0xf) << 6 | (byte(index + 1) & 0x3f));
    };
    text.replace(at, kPairSize,
                 to_utf8({char16_t(0xd800 | ten_bits(1)), char16_t(0xdc00 | ten_bits(4))}));
  }
  return text;
}

}  // namespace epitaph::hotspot
