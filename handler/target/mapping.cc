#include "handler/target/mapping.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace epitaph {
namespace {

// Removes a number and the one separator after it.
bool take_number(std::string_view& line, int base, uint64_t& value) {
  const auto [end, error] = std::from_chars(line.begin(), line.end(), value, base);
  line.remove_prefix(std::min<size_t>(end - line.begin() + 1, line.size()));
  return error == std::errc();
}

std::optional<Mapping> parse_line(std::string_view line) {
  uint64_t start = 0;
  uint64_t end = 0;
  if (!take_number(line, 16, start) || !take_number(line, 16, end) || line.size() < 5) return {};
  Mapping mapping{.range = {Address(start), Address(end)},
                  .readable = line[0] == 'r',
                  .writable = line[1] == 'w',
                  .executable = line[2] == 'x',
                  .shared = line[3] == 's'};
  line.remove_prefix(5);
  uint64_t major = 0;
  uint64_t minor = 0;
  if (start >= end || !take_number(line, 16, mapping.offset) || !take_number(line, 16, major) ||
      !take_number(line, 16, minor) || !take_number(line, 10, mapping.inode)) {
    return {};
  }
  mapping.device = makedev(major, minor);
  mapping.set_path(line.substr(std::min(line.find_first_not_of(' '), line.size())));
  return mapping;
}

}  // namespace

void Mapping::set_path(std::string_view printed) {
  constexpr std::string_view kDeleted = " (deleted)";
  deleted = printed.ends_with(kDeleted);
  path = printed.substr(0, printed.size() - (deleted ? kDeleted.size() : 0));
}

const Mapping* mapping_at(std::span<const Mapping> mappings, Address address) {
  const auto found = std::ranges::upper_bound(mappings, address, {},
                                              [](const Mapping& one) { return one.range.end; });
  return found != mappings.end() && found->range.contains(address) ? &*found : nullptr;
}

std::vector<Mapping> parse_mappings(std::string_view text) {
  std::vector<Mapping> mappings;
  mappings.reserve(text.size() / 40);  // no line is shorter
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    auto mapping = parse_line(line);
    if (!mapping) continue;
    // The kernel writes the text in pieces, between which a running process may change its map.
    while (!mappings.empty() && mapping->range.start < mappings.back().range.end) {
      mappings.pop_back();
    }
    mappings.push_back(*mapping);
  }
  return mappings;
}

}  // namespace epitaph
