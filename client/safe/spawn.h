#pragma once

#include <sys/types.h>

namespace epitaph::client {

// Starts Settings::handler on `connection`, and returns its pid, or minus an errno value. The
// application gets no child to wait for and no SIGCHLD, and none of its memory is copied.
pid_t spawn_handler(int connection);

}  // namespace epitaph::client
