// Signals that ask a process to stop, such as SIGTERM. A handler that cannot learn the wait status
// would take them for a kill. So where their action is the default one, the client marks the end
// first. The application is told that the action is still the default, since some look.
#pragma once

#include <signal.h>

namespace epitaph::client {

void catch_stop_signals();

// What the application's calls are bound to, and what those call.
int hooked_sigaction(int signal, const struct sigaction* action, struct sigaction* before);
sighandler_t hooked_signal(int signal, sighandler_t handler);
extern int (*real_sigaction)(int, const struct sigaction*, struct sigaction*);
extern sighandler_t (*real_signal)(int, sighandler_t);

}  // namespace epitaph::client
