#include "server/query/paging.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace epitaph {
namespace {

constexpr size_t kLongestToken = 64 << 10;

std::string text_of(const Moment& moment) {
  return fmt::format("{}.{}", moment.next, fmt::join(moment.pending, "."));
}

}  // namespace

// Three lists of numbers, each ended by '_'.
std::string Cursor::token() const {
  return fmt::format("{}.{}_{}_{}_", now_us, fmt::join(last, "."), text_of(moment),
                     text_of(followed));
}

Status Cursor::resume(std::string_view token) {
  if (token.empty()) return {};
  std::vector<std::vector<int64_t>> lists;
  bool sound = token.size() <= kLongestToken;
  for (const auto list : absl::StrSplit(std::string(token.substr(0, kLongestToken)), '_')) {
    std::vector<int64_t>& numbers = lists.emplace_back();
    for (const auto number : absl::StrSplit(list, '.', absl::SkipEmpty())) {
      sound &= absl::SimpleAtoi(number, &numbers.emplace_back());
    }
  }
  if (!sound || lists.size() != 4 || lists[0].size() != 4 || lists[1].empty() || lists[2].empty() ||
      lists[0][0] < 0 || lists[0][0] > INT64_MAX / 2) {
    return Status::invalid("the page token is not one that this server gave out");
  }
  const auto moment_of = [](const std::vector<int64_t>& list) {
    return Moment{list[0], {list.begin() + 1, list.end()}};
  };
  *this = {lists[0][0],
           moment_of(lists[1]),
           {lists[0][1], lists[0][2], lists[0][3]},
           moment_of(lists[2])};
  return {};
}

Filter arrived_by(Reader& reader, const Moment& moment) {
  return reader.has_arrivals_after(moment) ? !Filter::arrived_after(moment) : Filter();
}

}  // namespace epitaph
