// Which blocks of libc's allocator may leave the address space when they are freed. Its own munmap
// passes no import, where that of jemalloc, tcmalloc or mimalloc does.
#pragma once

#include "client/safe/system.h"

namespace epitaph::client {

enum class Allocator : uint8_t { kUnknown, kGlibc, kMusl, kOther };

// Whose `free` or `realloc` this is.
Allocator allocator_of(void* function, const char* name);

// The threshold of glibc by default, and of musl.
inline constexpr size_t kLargeBlock = (128 << 10) - 32;

// The test that every free pays for. It reads only what the allocator is about to.
inline bool may_be_large(Allocator allocator, const void* block) {
  constexpr size_t kMapped = 2;
  // The header of a pointer with a tag has another tag.
  if (allocator != Allocator::kGlibc || (address_of(block) - 1) >> 56 != 0) {
    return allocator == Allocator::kMusl && block != nullptr;
  }
  const size_t header = static_cast<const size_t*>(block)[-1];
  return header >= kLargeBlock || (header & kMapped) != 0;
}

struct LargeBlock {
  Span span;             // empty if it will stay
  bool has_own_mapping;  // otherwise it goes only if its heap shrinks

  // After the free.
  bool has_gone() const;
};

// For one that may be large. An invalid pointer fails no sooner than it would in the allocator.
LargeBlock look_at_block(Allocator allocator, void* block);

}  // namespace epitaph::client
