// This process's region. It starts as private memory, and keeps its address for ever.
#pragma once

#include <string.h>

#include "client/safe/system.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

// Null until it is first needed.
extern handoff::Region* mapped_region;

// Null only when there is no address space for it.
handoff::Region* region();

// Returns the sealed memfd behind the region, or minus an errno value. If there is none, moves the
// region into a new one.
int share_region();

// The three parts of a fork. The child gets the state as it was before the fork, less other
// threads' annotations, in private memory.
void copy_region_for_child();
void drop_region_for_child();
void take_region_in_child();

// For a Text of any capacity, whose bytes follow its size.
void set_bytes(uint32_t& size_field, uint32_t capacity, const char* bytes, size_t size);
void set_string(uint32_t& size_field, uint32_t capacity, const char* string);

template <uint32_t N>
[[gnu::always_inline]] inline void set_text(handoff::Text<N>& text, const char* bytes,
                                            size_t size) {
  set_bytes(text.size, N, bytes, size);
}

// `string` may be null.
template <uint32_t N>
[[gnu::always_inline]] inline void set_text(handoff::Text<N>& text, const char* string) {
  set_string(text.size, N, string);
}

}  // namespace epitaph::client
