// What the stubs of actions.h do with a signal.
//
// The application's handler runs first, as it would alone: on the same stack, with the same mask.
// It may recover, as HotSpot's and a garbage collector's do. A crash is reported only when the
// process is about to end, and it is then the first signal that is reported.
#include "client/cpu/signal_frame.h"
#include "client/safe/actions.h"
#include "client/safe/callbacks.h"
#include "client/safe/crash.h"
#include "client/safe/fault.h"
#include "client/safe/service.h"
#include "client/safe/stacks.h"
#include "client/safe/stops.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

// Of the frames between the kernel's and a stub that is chained to.
constexpr uintptr_t kLongestChain = 1 << 20;

using Handler = void(int signal, siginfo_t* info, ucontext_t* context, unsigned stub);

void call(const Action& action, int signal, siginfo_t* info, ucontext_t* context) {
  // The kernel, too, passes all three to any handler.
  struct sigaction either{};
  either.sa_handler = action.handler;
  either.sa_sigaction(signal, info, context);
}

// What a handler has raised while it was blocked arrives at the place of the fault, and stands for
// it.
Signal original_of(Signal signal) {
  const ReturnedFault& returned = this_thread.returned;
  if (returned.fault.code > 0 && returned.pc == signal.context.pc &&
      returned.stack_pointer == signal.context.registers[kStackPointer] &&
      signal.was_sent_by_itself()) {
    signal.fault = returned.fault;
  }
  return signal;
}

// Notes who got a fault that was the JVM's to handle.
Signal past_vm(Signal signal, const Action& action) {
  if (signal.was_sent() || !is_vm_handler(signal.fault.signal, vm.signal_handler) ||
      action.handler == vm.signal_handler) {
    return signal;
  }
  // A handler may set the default action and return, for the fault to come again.
  const ReturnedFault& returned = this_thread.returned;
  const uint64_t earlier = returned.pc == signal.context.pc ? returned.fault.foreign_handler : 0;
  signal.fault.foreign_handler = action.is_function() ? reinterpret_cast<uintptr_t>(action.handler)
                                 : earlier != 0       ? earlier
                                                      : 1;
  return signal;
}

void report_first(const Signal& signal) {
  const Signal* first = Undecided::above(signal.context.registers[kStackPointer]);
  // A thread that gives up may do so for another's fault.
  if (first == nullptr && signal.was_sent_by_itself()) Undecided::report_anywhere();
  report(first != nullptr ? *first : original_of(signal), false);
}

void return_at_once(int, siginfo_t*, ucontext_t*, unsigned) {}

void end_process(int number, siginfo_t* info, ucontext_t* context, unsigned stub) {
  const KeepErrno keep_errno;
  const Signal signal = past_vm({*info, *context}, action_of_stub(stub));
  if (number != SIGABRT || !signal.was_sent_by_itself() || !finish_vm_crash()) report_first(signal);
  die(*info, *context);
}

// The kernel's answer when a handler has no room on its stack.
void end_by_overflow(int number, siginfo_t* info, ucontext_t* context, unsigned) {
  report_first({*info, *context});
  const siginfo_t overflow{.si_signo = SIGSEGV, .si_code = SI_KERNEL};
  die(number == SIGSEGV ? *info : overflow, *context);
}

void act_without_handler(int number, siginfo_t* info, ucontext_t* context, unsigned stub) {
  const Signal signal(*info, *context);
  const bool limit = (bit_of(number) & kLimitSignals) != 0;
  const bool forced = !limit && !signal.was_sent();
  const bool ignored = action_of_stub(stub).handler == SIG_IGN
                           ? !signal.comes_from_abort()
                           // The kernel spares init what it does not catch.
                           : current_pid() == 1 && (limit || !signal.was_sent_by_itself());
  if (forced || !ignored) end_process(number, info, context, stub);
}

void run_handler(int number, siginfo_t* info, ucontext_t* context, unsigned stub) {
  const Action& action = action_of_stub(stub);
  const Signal signal = original_of(past_vm({*info, *context}, action));
  const bool aborts = signal.comes_from_abort();
  this_thread.raises_abort = false;
  const uint64_t hidden = this_thread.hidden_faults;
  if (action.hides_faults) hide_in_handler(action.blocks(number), bits_of(context->uc_sigmask));
  if ((action.flags & SA_RESETHAND) != 0) reset_handler(number, action);
  if (go_present) report_go_fault(signal);
  {
    const Undecided undecided(signal);
    undecided.publish();
    call(action, number, info, context);
  }
  this_thread.hidden_faults = hidden;
  if (aborts && !finish_vm_crash()) report_first(signal);
  this_thread.returned = {signal.fault, signal.context.pc, signal.context.registers[kStackPointer]};
}

// HotSpot then writes hs_err.
void crash_in_vm(int number, siginfo_t* info, ucontext_t* context, unsigned stub) {
  report({*info, *context}, true);
  call(action_of_stub(stub), number, info, context);
}

void stop_process(int number, siginfo_t*, ucontext_t* context, unsigned) {
  if (const Signal* undecided = Undecided::above(stack_pointer_of(*context))) {
    report(*undecided, false);
  }
  Undecided::report_anywhere();
  await_hang_check();
  mark_end(handoff::Ending::kOrdinary);
  set_default_action(number);
  sys(SYS_tkill, current_tid(), number);
}

// A handler that was set past the hooks has found a stub, and chains to it. It may have passed the
// number alone.
void act_when_chained(int number, siginfo_t* info, ucontext_t* context, unsigned stub) {
  const Action& action = action_of_stub(stub);
  const bool is_crash = (bit_of(number) & kFatalSignals) != 0;
  const bool complete = address_of(context) - address_of(&number) < kLongestChain &&
                        is_readable(context) && is_readable(info) && info->si_signo == number;
  if (is_crash && complete && this_thread.in_callback) leave_callback_if_faulty(*info);
  if (action.is_function()) {
    if (!complete || !is_vm_handler(number, action.handler)) {
      call(action, number, info, context);
    } else if (!vm_recovers(number, info, context)) {
      crash_in_vm(number, info, context, stub);
    }
  } else if (is_crash && complete) {
    act_without_handler(number, info, context, stub);
  } else if (is_crash) {
    // A fault comes again when the caller returns.
    reset_handler(number, action);
  }
}

Placement place(Handler* handler, intptr_t shift = 0) {
  return {shift, reinterpret_cast<void*>(handler)};
}

Placement place_other(int number, const Action& action, ucontext_t& context, uintptr_t frame) {
  hear_signal(number);
  if (!action.is_function()) return place(stop_process);
  if ((action.flags & SA_RESETHAND) != 0) catch_signals(bit_of(number), Hooked::kNo);
  const intptr_t shift = move_frame(action, context, frame);
  return {shift != kNoRoom ? shift : 0, reinterpret_cast<void*>(action.handler)};
}

Placement place_for_vm(int number, siginfo_t& info, const Action& action, ucontext_t& context,
                       uintptr_t frame) {
  // Most of HotSpot's signals are routine, and are not worth moving. But it must not be asked about
  // an overflow that it could not have handled.
  const uintptr_t stack_pointer = stack_pointer_of(context);
  const bool at_stack_pointer =
      Span{stack_pointer - 512, stack_pointer + 4096}.contains(info.si_addr);
  if (at_stack_pointer && move_frame(action, context, frame) == kNoRoom) {
    return place(end_by_overflow);
  }
  {
    const Signal signal(info, context);
    const Undecided undecided(signal);
    if (vm_recovers(number, &info, &context)) return place(return_at_once);
  }
  const intptr_t shift = move_frame(action, context, frame);
  return shift != kNoRoom ? place(crash_in_vm, shift) : place(end_by_overflow);
}

}  // namespace

extern "C" Placement epitaph_place_signal(int number, siginfo_t* info, ucontext_t* context,
                                          unsigned stub, uintptr_t frame) {
  if (!is_kernels_offset(address_of(context) - frame)) return place(act_when_chained);
  const KeepErrno keep_errno;
  const Action& action = action_of_stub(stub);
  const uint64_t bit = bit_of(number);
  if ((bit & kFatalSignals) == 0 || ((bit & kLimitSignals) != 0 && action.is_function())) {
    return place_other(number, action, *context, frame);
  }

  if (this_thread.in_callback) leave_callback_if_faulty(*info);
  const uint64_t kernels = bits_of(context->uc_sigmask);
  if ((apparent_mask(kernels) & ~kernels & bit) != 0) {
    if (info->si_code > 0) return place(end_process);
    leave_pending(*info, *context);
    return place(return_at_once);
  }
  if (!action.is_function()) return place(act_without_handler);
  if (is_vm_handler(number, action.handler)) {
    return place_for_vm(number, *info, action, *context, frame);
  }
  const intptr_t shift = move_frame(action, *context, frame);
  return shift != kNoRoom ? place(run_handler, shift) : place(end_by_overflow);
}

}  // namespace epitaph::client
