#include "client/safe/text.h"

#include <poll.h>
#include <string.h>
#include <sys/uio.h>

#include "client/safe/descriptors.h"
#include "client/safe/system.h"

namespace epitaph::client {

const char* after(const char* text, const char* start, size_t size) {
  for (; *start != '\0'; --size) {
    if (size == 0 || *text++ != *start++) return nullptr;
  }
  return text;
}

bool contains(const char* text, const char* part) {
  for (; text != nullptr && *text != '\0'; ++text) {
    if (*text == *part && after(text, part) != nullptr) return true;
  }
  return false;
}

bool equal(const char* one, const char* other) {
  const char* rest = after(one, other);
  return rest != nullptr && *rest == '\0';
}

uint64_t take_number(const char*& text, uint64_t limit) {
  uint64_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = at_most(number * 10 + *text - '0', limit);
  return number;
}

uint64_t hash_of(const char* bytes, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t n = 0; n < size; ++n) hash = (hash ^ static_cast<uint8_t>(bytes[n])) * 0x100000001b3;
  return hash != 0 ? hash : 1;
}

const char* file_name_in(const char* path) {
  const char* name = path;
  while (*path != '\0') {
    if (*path++ == '/') name = path;
  }
  return name;
}

Writer::Writer(char* buffer, size_t size) : buffer_(buffer), capacity_(size - 1) { *buffer = '\0'; }

Writer& Writer::add(const char* text, size_t most) {
  for (; text != nullptr && most > 0 && *text != '\0' && !cut_; --most) {
    cut_ = size_ == capacity_;
    if (!cut_) buffer_[size_++] = *text++;
  }
  buffer_[size_] = '\0';
  return *this;
}

Writer& Writer::add_number(uint64_t number) {
  if (number >= 10) add_number(number / 10);
  return add(&"0123456789"[number % 10], 1);
}

void say(const char* first, const char* second, const char* third, const char* fourth) {
  const char* const parts[] = {"epitaph: ", first, second, third, fourth, "\n"};
  iovec line[sizeof parts / sizeof *parts];
  size_t count = 0;
  for (const char* part : parts) line[count++] = {const_cast<char*>(part), strlen(part)};
  if (await(2, POLLOUT, 0) == POLLOUT) sys(SYS_writev, 2, line, count);
}

void set_bytes(uint32_t& size_field, uint32_t capacity, const char* bytes, size_t size) {
  if (size > 0) memcpy(&size_field + 1, bytes, at_most<size_t>(size, capacity));
  store(size_field, at_most<size_t>(size, capacity + 1));
}

void set_string(uint32_t& size_field, uint32_t capacity, const char* string) {
  set_bytes(size_field, capacity, string, string != nullptr ? strnlen(string, capacity + 1) : 0);
}

}  // namespace epitaph::client
