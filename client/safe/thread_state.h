#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

#include "epitaph/epitaph.h"
#include "schema/handoff/free_log.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

class Undecided;

// A fault from whose handler the thread has returned, and where it stood.
struct ReturnedFault {
  handoff::Fault fault;
  uint64_t pc;
  uint64_t stack_pointer;
};

// Small, since a library that is loaded late takes it from the loader's scarce static reserve.
struct ThreadState {
  epitaph_mark* marks;  // the innermost

  const Undecided* undecided;
  uintptr_t undecided_floor;  // the lowest address of the stack that that handler runs on
  ReturnedFault returned;
  uint64_t hidden_faults;  // see masks.h

  char* alternate_stack;     // ours
  stack_t small_stack;       // one of the application's that ours stands in for
  uintptr_t place_on_stack;  // 0 for a thread that we did not see start

  const char* exception_type;  // mangled, once the C++ runtime has given up
  void* state_for_child;       // between the halves of a fork
  pid_t tid;                   // 0 until needed
  pid_t cloned_from;           // the process, once this thread has forked without libc's handlers
  uint32_t scoped_order;
  uint16_t scoped_hint;
  bool in_callback;
  bool is_ending;
  bool in_abort;
  bool raises_abort;  // by raise, which the program may survive

  // For the log of frees.
  handoff::FaultMoment last_unmapped_fault;
  uintptr_t stack_end;
  uintptr_t stack_floor;  // all from here to its end is the thread's own stack
  int64_t stacks_paid_until;
  int64_t paths_paid_until;
  int64_t named_at;
  char name[16];
};

// With the usual model glibc may allocate at the first use, and musl refuses initial-exec in a
// library that is loaded late. TLS descriptors suit both.
#ifndef EPITAPH_TLS_DESCRIPTORS
[[gnu::tls_model("initial-exec")]]
#endif
inline __thread ThreadState this_thread;

}  // namespace epitaph::client
