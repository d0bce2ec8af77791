#pragma once

#include <cstdint>
#include <vector>

#include "handler/target/address.h"

namespace epitaph {

// What a runtime knows of the uses of the target's memory. It comes from the target, so a range may
// be empty or absurd.
struct MemoryLayout {
  static constexpr uint64_t kGranule = 1 << 20;

  AddressRange java_heap;
  std::vector<AddressRange> code;
  std::vector<AddressRange> stacks;
  // One address of a class's metadata for each granule that holds any, in order.
  std::vector<Address> metadata;
  uint64_t direct_bytes = 0;      // which came from malloc
  const char* failure = nullptr;  // why the rest cannot be relied on
};

}  // namespace epitaph
