// The actions of fatal signals: ours, those underneath, and what the application is told of them.
#pragma once

#include <stdint.h>

#include "client/safe/signals.h"

namespace epitaph::client {

inline constexpr int kFatalSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

// A handler that displaced ours may chain to it. So when we go on top again, that is with another
// function, which has its own earlier action.
inline constexpr int kLayers = 4;

struct Layers {
  int count;
  struct sigaction later;  // the one that took the place of ours
  struct sigaction earlier[kLayers];
  struct sigaction during_callbacks;
};
// Null for a signal that is not fatal.
Layers* layers_of(int signal);

inline bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Whether `handler` is ours, with nothing underneath.
bool stands_for_default(const Layers& ours, sighandler_t handler);

// Puts our handler on top of whatever is there.
void catch_fatal(int signal);
// Takes it off again, if it is on top.
void uncatch_fatal(int signal);
bool displaced(int signal);
// If `action` is ours, makes it the one underneath.
void hide_fatal(int signal, struct sigaction& action);

// After the application has changed a signal's handler from `before` to `now`, or with SIG_ERR as
// `now` has only asked. Returns the handler that it is to be told of. One that only asks is told of
// the default, since a runtime such as Rust's sets its own handler only then.
sighandler_t follow_fatal(int signal, sighandler_t before, sighandler_t now);

// While it is in scope, fatal signals are unblocked, and a callback's own come to us first.
class CatchCallbackFaults {
 public:
  CatchCallbackFaults();
  ~CatchCallbackFaults();

 private:
  uint64_t mask_;
};

}  // namespace epitaph::client
