#include "server/store/records.h"

#include "schema/text/text.h"

namespace epitaph {

std::string annotation_search_key(std::string_view key) {
  constexpr std::string_view kPrefix = "virtual-";
  const size_t end = key.find_first_not_of("0123456789", kPrefix.size());
  if (key.starts_with(kPrefix) && end > kPrefix.size() && end < key.size() - 1 && key[end] == '/') {
    key.remove_prefix(end + 1);
  }
  return lower_case(key);
}

}  // namespace epitaph
