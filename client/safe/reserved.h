// Memory that a crash may need and must not have to ask for. Untouched, it costs no page.
#pragma once

#include "client/safe/system.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

// Room for the largest frame that a kernel pushes, and for what runs there: the client, HotSpot's
// look at a signal, and the handlers of a Go library.
inline constexpr size_t kAlternateStackBytes = 80 << 10;

struct Reserved {
  char settings[32 << 10];
  alignas(16) char first_alternate_stack[kAlternateStackBytes];
  alignas(16) char launch[24 << 10];
  char region[sizeof(handoff::Region) + 2 * kLargestPage];  // holds whole pages for one

  void* place_for_region() { return region + (-address_of(region) & (kLargestPage - 1)); }
};
extern Reserved reserved;

}  // namespace epitaph::client
