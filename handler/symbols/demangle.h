#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace epitaph {

inline constexpr size_t kMaxNameBytes = 4096;

// A name that is not C++'s or Rust's comes back as it is. Rust's lose their hashes.
std::string demangled(std::string_view name);

}  // namespace epitaph
