// The memory behind the API. It is mapped at the first call, and keeps its address for ever.
#pragma once

#include "client/safe/system.h"
#include "schema/handoff/region.h"

namespace epitaph::client {

// Null until it is first needed.
extern handoff::State* mapped_state;
// Whether this process has called the API, as opposed to its parent.
extern bool state_is_claimed;

handoff::State* claim_state();

// The first call makes the process a service. Null only when there is no address space for it.
inline handoff::State* state() {
  handoff::State* mapped = load(mapped_state);
  return mapped != nullptr && load(state_is_claimed) ? mapped : claim_state();
}

// Returns the memfd behind it, and moves it into a new one if there is none. Negative if there is
// no State, or it cannot be shared.
int share_state();
void move_state_file_from(int fd);

// The three parts of a fork. The child gets the state as it was before the fork, less other
// threads' annotations, in private memory.
void copy_state_for_child();
void drop_state_for_child();
void take_state_in_child(pid_t parent_tid);

}  // namespace epitaph::client
