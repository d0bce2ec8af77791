#pragma once

#include <cstdint>
#include <optional>

#include "handler/target/address.h"

namespace epitaph {

// How much of a range is in memory, by an open /proc/PID/pagemap. Unlike smaps, that holds the
// process's memory lock for microseconds at a time.
std::optional<uint64_t> count_resident(int page_map, AddressRange range);

}  // namespace epitaph
