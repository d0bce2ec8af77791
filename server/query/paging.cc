#include "server/query/paging.h"

#include <fmt/format.h>

#include <charconv>

namespace epitaph {

std::string Cursor::token() const {
  return fmt::format("{:x}.{:x}.{:x}.{:x}.", now_us, rank, tie, fmt::join(frontier, "."));
}

Status Cursor::resume(std::string_view token) {
  if (token.empty()) return {};
  const char* at = token.data();
  const char* end = at + token.size();
  bool sound = true;
  std::vector<int64_t*> parts = {&now_us, &rank, &tie};
  for (int64_t& sequence : frontier) parts.push_back(&sequence);
  for (int64_t* part : parts) {
    const auto [next, error] = std::from_chars(at, end, *part, 16);
    sound = sound && error == std::errc() && next != end && *part >= 0;
    if (sound) at = next + 1;
  }
  if (sound && at == end && now_us < INT64_MAX / 2) return {};
  return Status::invalid("the page token is not one that this server gave out");
}

}  // namespace epitaph
