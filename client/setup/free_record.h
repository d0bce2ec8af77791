// Writes frees and mappings into the log. This runs inside allocators and signal handlers, so it
// allocates nothing, takes no lock, leaves errno alone and calls nothing that a sanitizer watches.
#pragma once

#include "client/safe/free_log.h"

namespace epitaph::client {

struct Freed {
  handoff::MemoryCall call;
  Span range;
  // For a library.
  const char* path;
  uint64_t offset;
  Span build_id;
};

// A free that is in the log, or nothing.
struct RecordedFree {
  handoff::MemoryEvent* event;
  uint64_t order;

  // The range is still mapped.
  void take_back() const;
};

// Comes before the call. It keeps the top of the thread's stack and the name of a mapped file,
// unless the thread has lately spent too much time on that.
RecordedFree record_free(const Freed& freed);

// Comes after the call.
void record_mapping(handoff::MemoryCall call, Span range);

// On a new thread. libc maps and unmaps stacks past the hooks.
void record_thread_stack(size_t size);

// The pages that a system call takes these bytes for.
Span pages_of(const void* start, size_t size);

// Whether the kernel says that a part of these pages is not mapped.
bool has_hole(Span pages);

}  // namespace epitaph::client
