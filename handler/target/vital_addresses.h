#pragma once

#include <array>

#include "handler/target/address.h"

namespace epitaph {

// Where a JVM keeps the few words that tell whether it makes progress. They never move. Each is
// null if the JVM lacks it.
struct VitalAddresses {
  Address safepoint_state;  // these two have 32 bits
  Address safepoint_count;
  Address full_collections;
  std::array<Address, 3> collecting_ns;  // in pauses, for each of its collectors
};

}  // namespace epitaph
