// One delivery of a fatal signal: reporting it, and dying of it.
#pragma once

#include <signal.h>
#include <stdint.h>

#include "schema/handoff/region.h"

namespace epitaph::client {

// As it arrived. A handler may change the originals.
struct Signal {
  Signal(const siginfo_t& info, const ucontext_t& interrupted);

  bool was_sent() const { return fault.code <= 0; }
  bool was_sent_by_itself() const;
  // abort() ends the process even if the signal is ignored, or its handler returns.
  bool comes_from_abort() const;

  handoff::Fault fault;
  handoff::Context context;
  const ucontext_t* ucontext;
};

void report(const Signal& signal, bool vm_continues);
// Go's runtime makes a panic of a fault, and an exit of the panic, by when the stack is gone. So
// the handler takes the stacks now, and files them only if that exit comes.
void report_go_fault(const Signal& signal);

// The signal arrives again when the handler returns, so a core shows the place of the fault.
void die(const siginfo_t& info, ucontext_t& interrupted);

// A signal is undecided while a handler of the application's, which may recover, looks at it. If
// the process ends meanwhile, in whatever way, that signal is the crash. Of several, the first is.
class Undecided {
 public:
  explicit Undecided(const Signal& signal);
  ~Undecided();

  // The calling thread's, if code with this stack pointer is inside its handler.
  static const Signal* above(uintptr_t stack_pointer);
  // Reports the one that the caller is inside of. Returns whether there is one.
  static bool report(bool vm_continues = false);
  // The same, or has another thread report its own, if that stays in its handler.
  static void report_anywhere();
  // For a handler that may be for a crash, as HotSpot's routine ones are not.
  void publish() const;
  // Before a longjmp to that buffer.
  static void before_jump(const void* buffer);

 private:
  static const Undecided* find(uintptr_t stack_pointer);
  uintptr_t seal() const;

  const Signal& signal_;
  const Undecided* outer_;
  uintptr_t seal_;  // shows that these frames are still there
};

// Where libc keeps its abort message, and the C++ runtime's __cxa_current_exception_type, if it
// can be called without allocating. Set when the client starts.
extern char* const* abort_message;
using CurrentException = const char* const* (*)();
extern CurrentException current_exception;
// Keeps the type for the SIGABRT that follows.
void note_exception(CurrentException current);

}  // namespace epitaph::client
