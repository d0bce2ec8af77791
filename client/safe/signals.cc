#include "client/safe/signals.h"

#include "client/cpu/cpu.h"
#include "client/safe/callbacks.h"
#include "client/safe/crash.h"
#include "client/safe/system.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {

struct Signal {
  int number;
  siginfo_t* info;
  void* context;
};

namespace {

// A handler that displaced ours may chain to it. So when we go on top again, that is with another
// function, which has its own earlier action.
constexpr int kLayers = 4;
constexpr int kSlots = sizeof kFatalSignals / sizeof *kFatalSignals;

struct Layers {
  int count;
  struct sigaction earlier[kLayers];
  struct sigaction during_callbacks;
};
Layers layers[kSlots];

Layers* layers_of(int signal) {
  for (int slot = 0; slot < kSlots; ++slot) {
    if (kFatalSignals[slot] == signal) return &layers[slot];
  }
  return nullptr;
}

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool was_sent(const Signal& signal) { return signal.info->si_code <= 0; }

void call(const struct sigaction& action, const Signal& signal) {
  if ((action.sa_flags & SA_RESETHAND) != 0) set_default_action(signal.number);
  action.sa_sigaction(signal.number, signal.info, signal.context);
}

handoff::Context context_of(const Signal& signal) {
  return client::context_of(*static_cast<ucontext_t*>(signal.context));
}

void report(const Signal& signal, bool vm_continues) {
  const handoff::Context context = context_of(signal);
  Incident incident{.cause = handoff::Cause::kSignal,
                    .context = &context,
                    .fault = {.signal = signal.number, .code = signal.info->si_code},
                    .signal_context = signal.context,
                    .vm_continues = vm_continues};
  if (was_sent(signal)) {
    incident.fault.sender_pid = signal.info->si_pid;
    incident.fault.sender_uid = signal.info->si_uid;
  } else {
    incident.fault.address = reinterpret_cast<uintptr_t>(signal.info->si_addr);
  }
  if (signal.number == SIGABRT && signal.info->si_pid == current_pid()) {
    if (const char* said = vm_last_words()) {
      incident.cause = handoff::Cause::kVm;
      incident.message = said;
    } else if (abort_message != nullptr && *abort_message != nullptr) {
      // The text follows its size.
      incident.message = *abort_message + sizeof(unsigned);
    } else {
      if (current_exception != nullptr && !vm_present()) note_exception(current_exception);
      incident.exception_type = this_thread.exception_type;
    }
  }
  report_crash(incident);
}

// The signal arrives again when the handler returns, so a core shows the place of the fault.
void die(const Signal& signal) {
  // The kernel discards what init sends to itself.
  if (current_pid() == 1) sys(SYS_exit_group, 128 + signal.number);
  change_mask(SIG_BLOCK, bit_of(signal.number));
  set_default_action(signal.number);
  if (!queue_signal(current_tid(), *signal.info)) sys(SYS_tkill, current_tid(), signal.number);
}

// A handler that recovers by a jump leaves the pointer behind, but is off the alternate stack.
const Signal* undecided_above(uintptr_t stack_pointer) {
  const Signal* signal = this_thread.undecided;
  stack_t alternate{};
  if (signal == nullptr || sys(SYS_sigaltstack, nullptr, &alternate) != 0) return nullptr;
  const auto bottom = reinterpret_cast<uintptr_t>(alternate.ss_sp);
  const auto frame = reinterpret_cast<uintptr_t>(signal);
  return Span{bottom, frame}.contains(stack_pointer) && frame < bottom + alternate.ss_size
             ? signal
             : nullptr;
}

// Then the kernel could not have run HotSpot's handler, which has no alternate stack of its own.
bool overflowed_stack(const Signal& signal) {
  const uintptr_t stack_pointer = context_of(signal).registers[kStackPointer];
  return signal.number == SIGSEGV && !was_sent(signal) &&
         Span{stack_pointer - 512, stack_pointer + 4096}.contains(signal.info->si_addr);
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
    const Signal* outer = undecided_above(context_of(signal).registers[kStackPointer]);
    this_thread.undecided = outer != nullptr ? outer : &signal;
    call(earlier, signal);
    this_thread.undecided = outer;
    if (handler_of(signal.number) == SIG_DFL) report(signal, false);
    return;
  }
  if (!aborted || !finish_vm_crash()) {
    const Signal* first = undecided_above(context_of(signal).registers[kStackPointer]);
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
constexpr void (*kHandlers[kLayers])(int, siginfo_t*, void*) = {on_fatal<0>, on_fatal<1>,
                                                                on_fatal<2>, on_fatal<3>};

int layer_of(const struct sigaction& action) {
  int layer = kLayers - 1;
  while (layer >= 0 && action.sa_sigaction != kHandlers[layer]) --layer;
  return layer;
}

void on_fatal_during_callbacks(int number, siginfo_t* info, void* context) {
  if (this_thread.in_callback) leave_callback_if_faulty(*info);
  const Signal signal{number, info, context};
  const struct sigaction& theirs = layers_of(number)->during_callbacks;
  if (is_function(theirs)) return call(theirs, signal);
  if (theirs.sa_handler == SIG_DFL || !was_sent(signal)) crash(signal, theirs);
}

// The earlier handler is called with the mask that it asked for.
void put_on_top(int signal, struct sigaction action, void (*handler)(int, siginfo_t*, void*)) {
  action.sa_flags =
      SA_SIGINFO | SA_ONSTACK |
      (is_function(action) ? action.sa_flags & (SA_NODEFER | SA_RESTART) : SA_RESTART);
  action.sa_sigaction = handler;
  libc_sigaction(signal, &action, nullptr);
}

}  // namespace

char* const* abort_message;
CurrentException current_exception;

bool is_fatal(int signal) { return layers_of(signal) != nullptr; }

void catch_fatal(int signal) {
  Layers& ours = *layers_of(signal);
  const struct sigaction earlier = action_of(signal);
  // An ignored signal stays so across exec. Nobody can ignore a segmentation fault.
  if (layer_of(earlier) >= 0 || (earlier.sa_handler == SIG_IGN && signal != SIGSEGV)) return;
  if (!is_function(earlier)) ours.count = 0;
  if (ours.count == kLayers) return;
  ours.earlier[ours.count] = earlier;
  put_on_top(signal, earlier, kHandlers[ours.count++]);
}

void uncatch_fatal(int signal) {
  const int layer = layer_of(action_of(signal));
  if (layer < 0) return;
  Layers& ours = *layers_of(signal);
  libc_sigaction(signal, &ours.earlier[layer], nullptr);
  ours.count = layer;
}

bool displaced(int signal) {
  const struct sigaction action = action_of(signal);
  return layer_of(action) < 0 && action.sa_handler != SIG_IGN;
}

void hide_fatal(int signal, struct sigaction& action) {
  if (action.sa_sigaction == on_fatal_during_callbacks)
    action = layers_of(signal)->during_callbacks;
  if (const int layer = layer_of(action); layer >= 0) action = layers_of(signal)->earlier[layer];
}

void report_undecided() {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (const Signal* signal = undecided_above(here)) report(*signal, false);
}

void note_exception(CurrentException current) {
  // A std::type_info is its vtable and its name.
  if (const char* const* type = current()) this_thread.exception_type = type[1];
}

CatchCallbackFaults::CatchCallbackFaults() {
  uint64_t fatal = 0;
  for (const int signal : kFatalSignals) {
    fatal |= bit_of(signal);
    const struct sigaction theirs = action_of(signal);
    if (layer_of(theirs) >= 0) continue;
    layers_of(signal)->during_callbacks = theirs;
    put_on_top(signal, theirs, on_fatal_during_callbacks);
  }
  mask_ = change_mask(SIG_UNBLOCK, fatal);
}

CatchCallbackFaults::~CatchCallbackFaults() {
  change_mask(SIG_SETMASK, mask_);
  for (const int signal : kFatalSignals) {
    if (action_of(signal).sa_sigaction != on_fatal_during_callbacks) continue;
    libc_sigaction(signal, &layers_of(signal)->during_callbacks, nullptr);
  }
}

}  // namespace epitaph::client
