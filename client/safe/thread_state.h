#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "epitaph/epitaph.h"

namespace epitaph::client {

struct Signal;

// Small, since a library that is loaded late takes it from the loader's scarce static reserve.
struct ThreadState {
  epitaph_mark* marks;         // the innermost
  const Signal* undecided;     // while an earlier handler looks at it; stale if that one jumped
  const char* exception_type;  // mangled, once the C++ runtime has given up
  void* region_for_child;      // between the halves of a fork
  pid_t tid;                   // 0 until needed
  uint32_t scoped_order;
  uint16_t scoped_hint;
  bool in_callback;
  uint8_t hook;  // the number of the one that it has just come through
};

// With any other model glibc may allocate at the first use. musl never does, and refuses this one
// in a library that is loaded late.
#ifdef __GLIBC__
[[gnu::tls_model("initial-exec")]]
#endif
inline __thread ThreadState this_thread;

}  // namespace epitaph::client
