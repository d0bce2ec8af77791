// The application's signal actions, and the client's stubs in front of them.
//
// The kernel has a stub as the handler, and the stub's number names the application's action in a
// table that only grows. So a signal and a change of its action never race, a vfork child cannot
// disturb its parent, and the application is always told of the action that it has set.
#pragma once

#include <signal.h>
#include <stdint.h>

#include "client/safe/masks.h"

namespace epitaph::client {

// Those that dump core by default, but for SIGQUIT, which people send.
inline constexpr uint64_t kLimitSignals = bit_of(SIGXCPU) | bit_of(SIGXFSZ);
inline constexpr uint64_t kFatalSignals = kFaultSignals | bit_of(SIGABRT) | kLimitSignals;
// Those that ask a process to stop.
inline constexpr uint64_t kStopSignals =
    bit_of(SIGHUP) | bit_of(SIGINT) | bit_of(SIGPIPE) | bit_of(SIGTERM);

struct Action {
  sighandler_t handler;
  uint64_t mask;
  int flags;
  bool hides_faults;  // as masks.h has it; that needs the hooks to see what the handler calls

  bool is_function() const { return handler != SIG_DFL && handler != SIG_IGN; }
  // What is blocked while the handler runs.
  uint64_t blocks(int signal) const {
    return mask | ((flags & SA_NODEFER) != 0 ? 0 : bit_of(signal));
  }
};

const Action& action_of_stub(unsigned number);
// The application's.
sighandler_t handler_of(int signal);

// Puts a stub in front of the present action of each of these, where the client needs one.
enum class Hooked : bool { kNo, kYes };
void catch_signals(uint64_t signals, Hooked hooked);
// Gives the kernel the application's own actions.
void uncatch_signals(uint64_t signals);
// The same for those that are ignored, which the next program inherits. Returns them.
uint64_t uncatch_ignored_signals();

// A handler that cannot learn a wait status would take these for a kill. So the client catches them
// where their action is the default, and marks the end.
void set_catching_stop_signals(bool on);

// Whether a stub is to go in front of the application's handlers of SIGTERM and SIGINT.
void set_hearing_stop_signals(bool on);

// As set_catching_stop_signals for SIGALRM, for good.
void catch_alarm();

// What the kernel does for SA_RESETHAND.
void reset_handler(int signal, const Action& action);
// With no stub in front.
void set_default_action(int signal);

// sigaction, and signal and its like, through `real`.
using SetAction = int(int signal, const struct sigaction* action, struct sigaction* before);
using SetHandler = sighandler_t(int signal, sighandler_t handler);
int set_action(SetAction* real, int signal, const struct sigaction* action,
               struct sigaction* before);
sighandler_t set_handler(SetHandler* real, int signal, sighandler_t handler);

}  // namespace epitaph::client
