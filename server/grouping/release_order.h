#pragma once

#include <optional>
#include <string_view>

namespace epitaph {

// Whether a release comes before another, where their names tell: 1.9.2 before 1.10, and 2.0-rc1
// before 2.0. The names of commits do not, nor those of different products. docs/grouping.md has
// the rules, which are those of Maven and of semantic versioning.
std::optional<bool> precedes(std::string_view release, std::string_view other);

}  // namespace epitaph
