// One delivery of a fatal signal: reporting it, and dying of it.
#pragma once

#include <signal.h>
#include <stdint.h>

namespace epitaph::client {

struct Signal {
  int number;
  siginfo_t* info;
  void* context;
  // While it is undecided, these two show that its frames are still there.
  const Signal* self;
  uintptr_t stack_pointer;
};

inline bool was_sent(const Signal& signal) { return signal.info->si_code <= 0; }
uintptr_t stack_pointer_of(const Signal& signal);
// Then the kernel could not have run HotSpot's handler, which has no alternate stack of its own.
bool overflowed_stack(const Signal& signal);

void report(const Signal& signal, bool vm_continues);
// The signal arrives again when the handler returns, so a core shows the place of the fault.
void die(const Signal& signal);

// The signal that another handler is looking at, if code with this stack pointer is in that one.
const Signal* undecided_above(uintptr_t stack_pointer);
// Reports it, if there is one for the caller.
void report_undecided();

// Where libc keeps its abort message, and the C++ runtime's __cxa_current_exception_type, if it
// can be called without allocating. Set by epitaph_start.
extern char* const* abort_message;
using CurrentException = const char* const* (*)();
extern CurrentException current_exception;
// Keeps the type for the SIGABRT that follows.
void note_exception(CurrentException current);

}  // namespace epitaph::client
