#include "handler/target/memory.h"

#include <algorithm>
#include <cstring>

namespace epitaph {

void Memory::fetch(std::span<Fetch> fetches) {
  for (Fetch& one : fetches) {
    for (size_t count = 1; count > 0 && one.done < one.out.size(); one.done += count) {
      count = read_some(one.address + one.done, one.out.subspan(one.done));
    }
  }
}

bool Memory::read_bytes(Address address, std::span<std::byte> out) {
  while (!out.empty()) {
    const size_t count = read_some(address, out);
    if (count == 0) return false;
    address += count;
    out = out.subspan(count);
  }
  return true;
}

std::optional<std::string> Memory::read_string(Address address, size_t limit) {
  std::string text;
  while (text.size() < limit) {
    char chunk[64];
    const size_t wanted = std::min(sizeof chunk, limit - text.size());
    const size_t count =
        read_some(address + text.size(), std::as_writable_bytes(std::span(chunk, wanted)));
    if (count == 0) return std::nullopt;
    const size_t length = strnlen(chunk, count);
    text.append(chunk, length);
    if (length < count) break;
  }
  return text;
}

}  // namespace epitaph
