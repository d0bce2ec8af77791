// libc's printf may lock and allocate, so the client only records the arguments. The handler
// formats.
#include <string.h>

#include "client/safe/callbacks.h"
#include "schema/handoff/region.h"

namespace epitaph::client {
namespace {

using handoff::Piece;

void put(epitaph_output* out, Piece::Kind kind, const void* bytes, size_t size) {
  // One byte more than a blob holds shows the handler that it is cut.
  const Piece piece{kind, static_cast<uint16_t>(at_most<size_t>(size, handoff::kBlobBytes + 1))};
  const uint32_t end = out->size + sizeof piece + piece.size;
  if (end > out->room) {
    out->room = 0;
    return;
  }
  memcpy(out->bytes + out->size, &piece, sizeof piece);
  memcpy(out->bytes + out->size + sizeof piece, bytes, piece.size);
  out->size = end;
  store(*out->published_size, end);
}

// Takes the conversion that starts at `text`, and returns its end.
const char* put_conversion(epitaph_output* out, const char* text, va_list& arguments) {
  const char* end = text + 1;
  long precision = -1;
  for (; *end != '\0' && strchr("0123456789.*-+ #'hljztL", *end) != nullptr; ++end) {
    if (*end == '.') precision = 0;
    if (*end >= '0' && *end <= '9' && precision >= 0) precision = precision * 10 + (*end - '0');
    if (*end != '*') continue;
    const int64_t number = va_arg(arguments, int);
    put(out, Piece::kArgument, &number, sizeof number);
    if (precision >= 0) precision = number;
  }
  const char conversion = *end;
  if (conversion != '\0' && conversion != '%' && conversion != 'm') {
    union {
      double real;
      const char* word;  // an integer of any size has a whole slot
    } value{};
    const void* bytes = &value;
    size_t size = sizeof value;
    if (strchr("aefg", conversion | 0x20) != nullptr) {
      value.real = end[-1] == 'L' ? static_cast<double>(va_arg(arguments, long double))
                                  : va_arg(arguments, double);
    } else {
      value.word = va_arg(arguments, const char*);
    }
    if (conversion == 's') {
      bytes = value.word != nullptr ? value.word : "(null)";
      size = strnlen(static_cast<const char*>(bytes),
                     at_most<size_t>(precision, handoff::kBlobBytes + 1));
    }
    put(out, Piece::kArgument, bytes, size);
  }
  if (conversion != '\0') ++end;
  put(out, Piece::kConversion, text, end - text);
  return end;
}

}  // namespace
}  // namespace epitaph::client

void epitaph_write(epitaph_output* out, const void* bytes, size_t size) {
  if (size > 0) epitaph::client::put(out, epitaph::handoff::Piece::kBytes, bytes, size);
}

void epitaph_vprint(epitaph_output* out, const char* format, va_list arguments) {
  va_list rest;
  va_copy(rest, arguments);
  while (const char* percent = strchr(format, '%')) {
    epitaph_write(out, format, percent - format);
    format = epitaph::client::put_conversion(out, percent, rest);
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
