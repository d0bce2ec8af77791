// The application's callbacks, run so that none can take the others, or the report, with it.
#pragma once

#include <signal.h>

#include "client/safe/system.h"
#include "epitaph/epitaph.h"

struct epitaph_output {
  uint32_t* published_size;
  char* bytes;
  uint32_t size;
  uint32_t room;  // 0 once a piece has not fitted
};

namespace epitaph::client {

void push_mark(epitaph_mark* mark);
void pop_mark(epitaph_mark* mark);
int add_callback(epitaph_mark* mark);
void remove_callback(epitaph_mark* mark);

// For the calling thread, which holds the LinkLock. The second needs the State.
bool has_callbacks();
void run_callbacks();

// For signal handlers on a thread that is in a callback. They return if the callback is not to
// blame.
void leave_callback_if_faulty(const siginfo_t& info);
void leave_callback_if_late();

}  // namespace epitaph::client
