#pragma once

#include <sys/types.h>

#include <functional>

namespace epitaph {

// A process's memory outlives its kill for as long as one of its threads is held at its exit. This
// traces the main thread, which stops nothing, and waits. If the process is killed it calls
// `read`, and lets it go afterwards. It returns at once if ptrace is refused, and at any other
// event of that thread. Ending the calling process is a safe way to give up.
//
// No debugger can attach meanwhile, so it is only for a kill that is at hand.
void hold_at_kill(pid_t pid, int pidfd, const std::function<void()>& read);

}  // namespace epitaph
