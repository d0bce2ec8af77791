// `reports.packed_annotations` repeats a report's annotations, since a join with their own table
// would double the time of a count. Each key comes once, after kKeyMark, and each of its values
// after kValueMark. Both marks are escaped where a key or a value has them.
#pragma once

#include <absl/functional/function_ref.h>

#include <set>
#include <string>
#include <string_view>

namespace epitaph::packed {

inline constexpr std::string_view kKeyMark = "\x1e";
inline constexpr std::string_view kValueMark = "\x1f";

std::string pack(const std::set<std::pair<std::string, std::string>>& annotations);

// What comes before the key's first value.
std::string heading_of(const std::string& key);

void for_each_value(std::string_view packed, std::string_view heading,
                    absl::FunctionRef<void(std::string_view)> visit);

}  // namespace epitaph::packed
