// HotSpot's ways to die. No one hook sees them all:
//  - A fatal signal: HotSpot is asked first, since most of its signals are routine.
//  - A failed guarantee, or no native memory: its error reporter starts by setting SIGSEGV's
//    action, and then prints the reason.
//  - JNI's FatalError, and ExitOnOutOfMemoryError: it prints one line, and aborts or exits.
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "client/safe/system.h"

namespace epitaph::client {

struct Vm {
  Span code;
  int (*handle_signal)(int, siginfo_t*, void*, int abort_if_unrecognized);
  sighandler_t signal_handler;  // the one that it sets at its start
  // What its imports were bound to.
  int (*set_action)(int, const struct sigaction*, struct sigaction*);
  ssize_t (*write)(int, const void*, size_t);
  void (*exit)(int);
  void (*exit_now)(int);
};
extern Vm vm;

inline bool vm_present() { return vm.handle_signal != nullptr; }

bool is_vm_handler(int signal, sighandler_t handler);

inline bool vm_recovers(int signal, siginfo_t* info, void* context) {
  return vm.handle_signal(signal, info, context, 0) != 0;
}

// For a VM that had set its handlers before the client came.
void note_vm_handlers();

// What the calling thread has printed on its way to a fatal end, or null.
const char* vm_last_words();

// What libjvm's sigaction is bound to. cpu.h has the stubs for its write, exit and _exit.
int vm_sigaction(int signal, const struct sigaction* action, struct sigaction* before);

}  // namespace epitaph::client
