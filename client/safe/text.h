// Strings, for code that may run before libc and a sanitizer have started, or in a signal handler.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "schema/handoff/region.h"

namespace epitaph::client {

// The rest of `text` if it starts with `start` within `size` bytes, or null.
const char* after(const char* text, const char* start, size_t size = SIZE_MAX);
// `text` may be null.
bool contains(const char* text, const char* part);
bool equal(const char* one, const char* other);
// Skips the digits that `text` starts with, and returns their value, or `limit` if that is less.
uint64_t take_number(const char*& text, uint64_t limit);
uint64_t hash_of(const char* bytes, size_t size);
const char* file_name_in(const char* path);

// Builds a NUL-terminated string in a buffer of the caller's.
class Writer {
 public:
  Writer(char* buffer, size_t size);
  template <size_t N>
  explicit Writer(char (&buffer)[N]) : Writer(buffer, N) {}

  // `text` may be null.
  Writer& add(const char* text, size_t most = SIZE_MAX);
  Writer& add_number(uint64_t number);

  // Null if it has been cut.
  char* whole() const { return cut_ ? nullptr : buffer_; }
  size_t size() const { return size_; }

 private:
  char* buffer_;
  size_t capacity_;
  size_t size_ = 0;
  bool cut_ = false;
};

// Writes one line to stderr, unless that would block or raise SIGPIPE.
void say(const char* first, const char* second = "", const char* third = "",
         const char* fourth = "");

// For a Text of any capacity, whose bytes follow its size.
void set_bytes(uint32_t& size_field, uint32_t capacity, const char* bytes, size_t size);
void set_string(uint32_t& size_field, uint32_t capacity, const char* string);

template <uint32_t N>
void set_text(handoff::Text<N>& text, const char* bytes, size_t size) {
  set_bytes(text.size, N, bytes, size);
}

// `string` may be null.
template <uint32_t N>
void set_text(handoff::Text<N>& text, const char* string) {
  set_string(text.size, N, string);
}

}  // namespace epitaph::client
