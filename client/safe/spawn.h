#pragma once

#include <sys/types.h>

namespace epitaph::client {

// Finds `epitaph` and starts it on these two, of which `listener` may be negative. Returns its pid,
// or minus an errno value. The application gets no child to wait for and no SIGCHLD, and none of
// its memory is copied. One thread at a time may call it.
pid_t spawn_handler(int connection, int listener);

}  // namespace epitaph::client
