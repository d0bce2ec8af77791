// One exchange with the handler. The caller holds the LinkLock and has blocked signals.
#pragma once

#include <stddef.h>

#include "schema/handoff/region.h"

namespace epitaph::client {

struct Incident {
  handoff::Cause cause;
  const handoff::Context* context;
  handoff::Fault fault;  // its tid is filled in
  const void* signal_context;
  const char* message;  // these two may be null
  const char* exception_type;
  bool vm_continues;
  int exit_status;
};

// Returns 0 once the handler has released the process, or ENOTCONN or ETIMEDOUT.
int hand_off(const Incident& incident);

// The one that the latest request has used, or null.
extern handoff::Region* active_region;

// The application's own PR_SET_PTRACER, which is put back after a snapshot.
extern long own_ptracer;

// After a hand-off with `vm_continues`, just before the end.
void say_farewell();

}  // namespace epitaph::client
