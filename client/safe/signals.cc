#include "client/safe/signals.h"

#include "client/safe/actions.h"
#include "client/safe/callbacks.h"
#include "client/safe/crash.h"
#include "client/safe/fault.h"
#include "client/safe/system.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

void call(const struct sigaction& action, const Signal& signal) {
  if ((action.sa_flags & SA_RESETHAND) != 0) set_default_action(signal.number);
  action.sa_sigaction(signal.number, signal.info, signal.context);
}

// Calls a handler that may recover.
[[gnu::noinline]] void offer(Signal signal, Handler* handler) {
  signal.self = &signal;
  signal.stack_pointer = stack_pointer_of(signal);
  const Signal* outer = undecided_above(signal.stack_pointer);
  this_thread.undecided = outer != nullptr ? outer : &signal;
  handler(signal.number, signal.info, signal.context);
  this_thread.undecided = outer;
}

[[gnu::noinline]] void crash_in_vm(const Signal& signal, const struct sigaction& vms) {
  const bool writes_hs_err = !overflowed_stack(signal);
  report(signal, writes_hs_err);
  if (writes_hs_err) return call(vms, signal);
  die(signal);
}

[[gnu::noinline]] void crash(const Signal& signal, const struct sigaction& earlier) {
  if (earlier.sa_handler == SIG_IGN && was_sent(signal)) return;
  const bool aborted = signal.number == SIGABRT && signal.info->si_pid == current_pid();
  // abort() ends the process even if the handler returns, and a handler for one use expects to.
  const bool may_recover =
      is_function(earlier) && !aborted && (earlier.sa_flags & SA_RESETHAND) == 0;
  if (may_recover) {
    offer(signal, earlier.sa_sigaction);
    if (handler_of(signal.number) == SIG_DFL) report(signal, false);
    return;
  }
  if (!aborted || !finish_vm_crash()) {
    const Signal* first = undecided_above(stack_pointer_of(signal));
    report(first != nullptr ? *first : signal, false);
  }
  if (is_function(earlier)) return call(earlier, signal);
  die(signal);
}

void handle(int number, siginfo_t* info, void* context, int layer) {
  if (this_thread.in_callback) leave_callback_if_faulty(*info);
  const KeepErrno keep_errno;
  const Signal signal{number, info, context};
  const struct sigaction& earlier = layers_of(number)->earlier[layer];
  if (!is_vm_handler(number, earlier)) return crash(signal, earlier);
  if (!vm_recovers(number, info, context)) crash_in_vm(signal, earlier);
}

template <int kLayer>
void on_fatal(int number, siginfo_t* info, void* context) {
  handle(number, info, context, kLayer);
}

}  // namespace

Handler* handler_of_layer(int layer) {
  static_assert(kLayers == 4);
  if (layer < 2) return layer == 0 ? on_fatal<0> : on_fatal<1>;
  return layer == 2 ? on_fatal<2> : on_fatal<3>;
}

void watch_later(int number, siginfo_t* info, void* context) {
  const Signal signal{number, info, context};
  const Layers& ours = *layers_of(number);
  if (was_sent(signal)) return ours.later.sa_sigaction(number, info, context);
  offer(signal, ours.later.sa_sigaction);
  // It has raised the signal again, which is blocked until we return, and has no address.
  uint64_t pending = 0;
  sys(SYS_rt_sigpending, &pending, sizeof pending);
  if ((pending & bit_of(number)) != 0 && stands_for_default(ours, handler_of(number))) {
    report(signal, false);
  }
}

void on_fatal_during_callbacks(int number, siginfo_t* info, void* context) {
  if (this_thread.in_callback) leave_callback_if_faulty(*info);
  const Signal signal{number, info, context};
  const struct sigaction& theirs = layers_of(number)->during_callbacks;
  if (is_function(theirs)) return call(theirs, signal);
  if (theirs.sa_handler == SIG_DFL || !was_sent(signal)) crash(signal, theirs);
}

}  // namespace epitaph::client
