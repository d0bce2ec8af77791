#include "server/store/records.h"

#include <algorithm>

#include "schema/text/text.h"

namespace epitaph {

// No database takes NUL as text.
std::string stored_text(std::string_view text) {
  std::string value = shortened(text, kMaxValueBytes);
  std::ranges::replace(value, '\0', ' ');
  return value;
}

void take_pod_from_annotations(ReportRecord& record) {
  for (const auto& [key, value] : record.annotations) {
    for (const Field field : {Field::kPod, Field::kNamespace, Field::kNode}) {
      if (key == name_of(field) && record[field].empty()) record[field] = value;
    }
  }
}

std::string annotation_search_key(std::string_view key) {
  constexpr std::string_view kPrefix = "virtual-";
  const size_t end = key.find_first_not_of("0123456789", kPrefix.size());
  if (key.starts_with(kPrefix) && end > kPrefix.size() && end < key.size() - 1 && key[end] == '/') {
    key.remove_prefix(end + 1);
  }
  return lower_case(key);
}

}  // namespace epitaph
