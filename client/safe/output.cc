// printf without libc, whose own may lock and allocate.
#include <string.h>

#include "client/safe/callbacks.h"
#include "schema/handoff/region.h"

namespace epitaph::client {
namespace {

struct Format {
  bool left, zeros, alternate, upper;
  char plus;  // what a positive number starts with, or 0
  int width;
  int precision;  // negative when absent
};

// Digits, written from the right.
class Digits {
 public:
  void put(char digit) { text_[--start_] = digit; }
  void put(uint64_t value, unsigned base, int least, bool upper) {
    for (; value != 0 || least > 0; value /= base, --least) {
      const auto digit = static_cast<char>(value % base);
      put(static_cast<char>(digit < 10 ? '0' + digit : (upper ? 'A' : 'a') + digit - 10));
    }
  }
  const char* data() const { return text_ + start_; }
  int size() const { return static_cast<int>(sizeof text_ - start_); }

 private:
  char text_[64];
  size_t start_ = sizeof text_;
};

void repeat(epitaph_output* out, char filler, int count) {
  for (count = at_most<int>(count, handoff::kBlobBytes + 1); count > 0; --count) {
    epitaph_write(out, &filler, 1);
  }
}

void put_field(epitaph_output* out, const Format& format, const char* prefix, int zeros,
               const char* body, int size) {
  if (zeros < 0) zeros = 0;
  const int padding = format.width - static_cast<int>(strlen(prefix)) - zeros - size;
  const bool pad_with_zeros = format.zeros && !format.left && padding > 0;
  if (!format.left && !pad_with_zeros) repeat(out, ' ', padding);
  epitaph_write(out, prefix, strlen(prefix));
  repeat(out, '0', zeros + (pad_with_zeros ? padding : 0));
  epitaph_write(out, body, size);
  if (format.left) repeat(out, ' ', padding);
}

void put_integer(epitaph_output* out, Format format, uint64_t value, unsigned base, char sign) {
  Digits digits;
  digits.put(value, base, format.precision != 0, format.upper);
  if (format.alternate && base == 8 && (value != 0 || digits.size() == 0)) digits.put('0');
  const char signed_prefix[] = {sign, '\0'};
  const char* hex_prefix = format.upper ? "0X" : "0x";
  format.zeros &= format.precision < 0;
  put_field(out, format, format.alternate && base == 16 && value != 0 ? hex_prefix : signed_prefix,
            format.precision - digits.size(), digits.data(), digits.size());
}

double power_of_ten(int exponent) {
  double power = 1;
  for (; exponent > 0; --exponent) power *= 10;
  return power;
}

// To the nearest, and to the even one of two.
uint64_t rounded(double value, uint64_t odd_so_far) {
  const auto below = static_cast<uint64_t>(value);
  const double rest = value - static_cast<double>(below);
  return below + (rest > 0.5 || (rest == 0.5 && (below + odd_so_far) % 2 != 0));
}

// Good to 15 digits. %f takes the form of %e from 1e19 on.
void put_float(epitaph_output* out, Format format, double value, char style) {
  constexpr int kMostDecimals = 17;
  const char sign[] = {__builtin_signbit(value) ? '-' : format.plus, '\0'};
  value = __builtin_fabs(value);
  if (!__builtin_isfinite(value)) {
    format.zeros = false;
    const char* words = format.upper ? "NANINF" : "naninf";
    return put_field(out, format, sign, 0, words + (__builtin_isnan(value) ? 0 : 3), 3);
  }
  int decimals = format.precision < 0 ? 6 : at_most(format.precision, kMostDecimals);
  if (style == 'g' && decimals > 0) --decimals;
  int exponent = 0;
  double leading = value;
  for (; leading >= 10; ++exponent) leading /= 10;
  for (; leading != 0 && leading < 1; --exponent) leading *= 10;
  if (rounded(leading * power_of_ten(decimals), 0) >= rounded(power_of_ten(decimals + 1), 0)) {
    leading = 1;
    ++exponent;
  }
  const bool scientific =
      style == 'e' || value >= 1e19 || (style == 'g' && (exponent < -4 || exponent > decimals));
  if (scientific) value = leading;
  if (style == 'g' && !scientific) decimals = at_most(decimals - exponent, kMostDecimals + 2);

  auto whole = static_cast<uint64_t>(value);
  const double scale = power_of_ten(decimals);
  uint64_t fraction = rounded((value - static_cast<double>(whole)) * scale, decimals ? 0 : whole);
  if (fraction >= static_cast<uint64_t>(scale)) {
    fraction = 0;
    ++whole;
  }
  for (; style == 'g' && !format.alternate && decimals > 0 && fraction % 10 == 0; --decimals) {
    fraction /= 10;
  }
  Digits digits;
  if (scientific) {
    digits.put(exponent < 0 ? -exponent : exponent, 10, 2, false);
    digits.put(exponent < 0 ? '-' : '+');
    digits.put(format.upper ? 'E' : 'e');
  }
  digits.put(fraction, 10, decimals, false);
  if (decimals > 0 || format.alternate) digits.put('.');
  digits.put(whole, 10, 1, false);
  put_field(out, format, sign, 0, digits.data(), digits.size());
}

int take_number(const char*& text, va_list& arguments) {
  if (*text == '*') {
    ++text;
    return va_arg(arguments, int);
  }
  int number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = at_most(number, 1 << 20) * 10 + *text - '0';
  return number;
}

Format take_format(const char*& text, va_list& arguments) {
  Format format{.precision = -1};
  for (; *text != '\0' && strchr("-0#+ '", *text) != nullptr; ++text) {
    format.left |= *text == '-';
    format.zeros |= *text == '0';
    format.alternate |= *text == '#';
    if (*text == '+' || (*text == ' ' && format.plus == 0)) format.plus = *text;
  }
  format.width = take_number(text, arguments);
  if (format.width < 0) {
    format.left = true;
    format.width = -format.width;
  }
  if (*text == '.') format.precision = take_number(++text, arguments);
  return format;
}

// Returns false for a conversion that it does not know, whose argument it cannot pass over.
bool convert(epitaph_output* out, const char*& text, va_list& arguments) {
  Format format = take_format(text, arguments);
  int bits = 32;
  for (; *text != '\0' && strchr("hljztL", *text) != nullptr; ++text) {
    bits = *text == 'h' ? at_most(bits / 2, 16) : 64;
  }
  const bool long_double = text[-1] == 'L';
  const char conversion = *text++;
  format.upper = conversion >= 'A' && conversion <= 'Z';
  const auto integer = [&] {
    return (bits == 64 ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned)) << (64 - bits);
  };
  switch (conversion) {
    case 'd':
    case 'i': {
      const int64_t value = static_cast<int64_t>(integer()) >> (64 - bits);
      const auto magnitude = static_cast<uint64_t>(value);
      put_integer(out, format, value < 0 ? -magnitude : magnitude, 10,
                  value < 0 ? '-' : format.plus);
      return true;
    }
    case 'u':
    case 'o':
    case 'x':
    case 'X':
      put_integer(out, format, integer() >> (64 - bits),
                  conversion == 'u' ? 10 : (conversion == 'o' ? 8 : 16), 0);
      return true;
    case 'p':
      format.alternate = true;
      put_integer(out, format, reinterpret_cast<uintptr_t>(va_arg(arguments, void*)), 16, 0);
      return true;
    case 'f':
    case 'F':
    case 'e':
    case 'E':
    case 'g':
    case 'G':
      put_float(out, format,
                long_double ? static_cast<double>(va_arg(arguments, long double))
                            : va_arg(arguments, double),
                static_cast<char>(conversion | 0x20));
      return true;
    case 'c':
    case '%': {
      const char character = conversion == 'c' ? static_cast<char>(va_arg(arguments, int)) : '%';
      put_field(out, format, "", 0, &character, 1);
      return true;
    }
    case 's': {
      const char* string = va_arg(arguments, const char*);
      if (string == nullptr) string = "(null)";
      const size_t most = at_most<size_t>(format.precision, handoff::kBlobBytes + 1);
      put_field(out, format, "", 0, string, static_cast<int>(strnlen(string, most)));
      return true;
    }
    default:
      return false;
  }
}

}  // namespace
}  // namespace epitaph::client

void epitaph_write(epitaph_output* out, const void* bytes, size_t size) {
  using epitaph::client::at_most;
  constexpr size_t kCapacity = epitaph::handoff::kBlobBytes;
  if (size == 0 || out->size > kCapacity) return;
  memcpy(out->bytes + out->size, bytes, at_most(size, kCapacity - out->size));
  out->size += at_most(size, kCapacity + 1 - out->size);
  epitaph::client::store(*out->published_size, out->size);
}

void epitaph_vprint(epitaph_output* out, const char* format, va_list arguments) {
  va_list rest;
  va_copy(rest, arguments);
  while (const char* percent = strchr(format, '%')) {
    epitaph_write(out, format, percent - format);
    format = percent + 1;
    if (epitaph::client::convert(out, format, rest)) continue;
    format = percent;
    break;
  }
  epitaph_write(out, format, strlen(format));
  va_end(rest);
}

void epitaph_print(epitaph_output* out, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  epitaph_vprint(out, format, arguments);
  va_end(arguments);
}
