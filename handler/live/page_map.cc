#include "handler/live/page_map.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

namespace epitaph {

std::optional<uint64_t> count_resident(int page_map, AddressRange range) {
  constexpr int kPresentBit = 63;
  static const uint64_t page_size = getpagesize();
  if (page_map < 0) return std::nullopt;
  std::array<uint64_t, 4096> entries;
  uint64_t present = 0;
  const uint64_t end = range.end.value() / page_size;
  for (uint64_t page = range.start.value() / page_size; page < end;) {
    const ssize_t size =
        pread(page_map, entries.data(), std::min(entries.size(), end - page) * sizeof(uint64_t),
              static_cast<off_t>(page * sizeof(uint64_t)));
    if (size <= 0) break;
    const auto read = std::span(entries).first(size / sizeof(uint64_t));
    for (const uint64_t entry : read) present += entry >> kPresentBit;
    page += read.size();
  }
  return present * page_size;
}

}  // namespace epitaph
