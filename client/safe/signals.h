// The handlers of fatal signals.
//
// A handler that was there before ours sees each signal first, since it may recover, as HotSpot's
// and a garbage collector's do. The crash is reported when that one gives up: when it resets the
// action, aborts or exits.
#pragma once

#include <signal.h>
#include <stdint.h>

namespace epitaph::client {

inline constexpr int kFatalSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
bool is_fatal(int signal);

// Puts our handler on top of whatever is there.
void catch_fatal(int signal);
// Takes it off again, if it is on top.
void uncatch_fatal(int signal);
bool displaced(int signal);
// If `action` is ours, makes it the one underneath.
void hide_fatal(int signal, struct sigaction& action);

// Reports the signal that an earlier handler is looking at, if this thread is in such a handler.
void report_undecided();

// Where libc keeps its abort message, and the C++ runtime's __cxa_current_exception_type, if it
// can be called without allocating. Set by epitaph_start.
extern char* const* abort_message;
using CurrentException = const char* const* (*)();
extern CurrentException current_exception;
// Keeps the type for the SIGABRT that follows.
void note_exception(CurrentException current);

// While it is in scope, fatal signals are unblocked, and a callback's own come to us first.
class CatchCallbackFaults {
 public:
  CatchCallbackFaults();
  ~CatchCallbackFaults();

 private:
  uint64_t mask_;
};

}  // namespace epitaph::client
