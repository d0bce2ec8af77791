#pragma once

#include <chrono>
#include <cstdint>

namespace epitaph {

// How a handler uses its spool.
struct SpoolPolicy {
  bool outbound = false;  // it has a server
  // Reports of one crash that are kept in full in each window. The rest are counted.
  uint32_t loop_limit = 100;
  std::chrono::seconds loop_window = std::chrono::hours(1);
  uint64_t max_bytes = uint64_t{256} << 20;
  std::chrono::seconds max_age = std::chrono::days(90);
};

}  // namespace epitaph
