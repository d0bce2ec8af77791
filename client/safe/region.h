// This process's region. It starts as private memory, and keeps its address for ever.
#pragma once

#include <string.h>

#include "client/safe/system.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

extern handoff::Region* mapped_region;
handoff::Region* map_region();

// Null only when there is no address space for it.
inline handoff::Region* region() {
  handoff::Region* mapped = load(mapped_region);
  return __builtin_expect(mapped != nullptr, 1) ? mapped : map_region();
}

// Returns the sealed memfd behind the region, or -1 with errno. If there is none, moves the region
// into a new one.
int share_region();

// The three parts of a fork. The child gets the state as it was before the fork, less other
// threads' annotations, in private memory.
void copy_region_for_child();
void drop_region_for_child();
void take_region_in_child();

void set_bytes(uint32_t& size_field, char* field, uint32_t capacity, const char* bytes,
               size_t size);

template <uint32_t N>
void set_text(handoff::Text<N>& text, const char* bytes, size_t size) {
  set_bytes(text.size, text.bytes, N, bytes, size);
}

// `string` may be null.
template <uint32_t N>
void set_text(handoff::Text<N>& text, const char* string) {
  set_text(text, string, string != nullptr ? strnlen(string, N + 1) : 0);
}

}  // namespace epitaph::client
