// The kernel kills a thread that faults while the signal is blocked, and no handler runs. So the
// client keeps those signals unblocked, and remembers which of them the application has blocked.
//
// siglongjmp and the return of a handler change the mask behind our back. So what we remember
// counts only while a marker, the unused SIGSTKFLT, is blocked. If the application has that one
// blocked already, the marker would prove nothing, and the signals are really blocked.
#pragma once

#include <signal.h>
#include <stdint.h>

#include "client/safe/system.h"

namespace epitaph::client {

inline constexpr uint64_t kFaultSignals = bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGFPE) |
                                          bit_of(SIGILL) | bit_of(SIGTRAP) | bit_of(SIGSYS);

// The mask as the application has set it, given the kernel's.
uint64_t apparent_mask(uint64_t kernels);

// For a thread that has just started, with the mask that it inherited.
void hide_blocked_faults();

// Gives the kernel the application's own mask, for a thread or a program that will inherit it.
// Returns whether that was a change.
bool reveal_blocked_faults();

// sigprocmask or pthread_sigmask, through `real`.
using SetMask = int(int how, const sigset_t* set, sigset_t* before);
int set_mask(SetMask* real, int how, const sigset_t* set, sigset_t* before);

// What the kernel is to block for a handler that is to have `blocked`, and that handler's first
// step.
uint64_t mask_for_handler(uint64_t blocked);
void hide_in_handler(uint64_t blocked, uint64_t interrupted_mask);

// In a handler, for a signal that somebody has sent and the application has blocked: leaves it
// pending, as the kernel would have.
void leave_pending(const siginfo_t& info, ucontext_t& interrupted);

}  // namespace epitaph::client
