// Reads of memory that the client may be writing at the same time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string>
#include <string_view>

#include "schema/handoff/region.h"

namespace epitaph {

template <typename T>
T load(const T& shared) {
  return std::atomic_ref(const_cast<T&>(shared)).load(std::memory_order_acquire);
}

// The fence keeps the compiler from reading the original again in place of the copy, and the CPU
// from checking a version before the copy is done.
template <typename T>
T copy_of(const T& shared) {
  T copy;
  std::memcpy(&copy, &shared, sizeof copy);
  std::atomic_thread_fence(std::memory_order_acquire);
  return copy;
}

template <uint32_t N>
std::string_view bytes_of(const handoff::Text<N>& copy) {
  return {copy.bytes, std::min(copy.size, N)};
}

}  // namespace epitaph
