#include "client/safe/actions.h"

#include "client/safe/libc.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

constexpr unsigned kStubs = EPITAPH_SIGNAL_STUBS;

Action actions[kStubs];
bool is_written[kStubs];
unsigned actions_used;
bool catches_stop_signals;
bool catches_alarm;
uint64_t heard_signals;
bool has_caught_ignored;

// Returns kStubs when there is no room.
unsigned intern(const Action& action) {
  for (unsigned n = 0; n < at_most(load(actions_used), kStubs); ++n) {
    const Action& known = actions[n];
    if (load(is_written[n]) && known.handler == action.handler && known.mask == action.mask &&
        known.flags == action.flags && known.hides_faults == action.hides_faults) {
      return n;
    }
  }
  const unsigned n = load(actions_used) < kStubs ? count_one(actions_used) : kStubs;
  if (n >= kStubs) return kStubs;
  actions[n] = action;
  store(is_written[n], true);
  return n;
}

// Null for a handler that is no stub.
const Action* action_behind(sighandler_t handler) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(handler) - address_of(stub_at(epitaph_signal_stubs, 0));
  return offset < kStubs * EPITAPH_STUB_BYTES ? &actions[offset / EPITAPH_STUB_BYTES] : nullptr;
}

bool is_caught_stop(int signal) {
  return signal == SIGALRM ? catches_alarm
                           : catches_stop_signals && (bit_of(signal) & kStopSignals) != 0;
}

bool needs_stub(int signal, const Action& action) {
  if ((bit_of(signal) & kFatalSignals & ~kLimitSignals) != 0) return true;
  const bool ends_process = (bit_of(signal) & kLimitSignals) != 0 || is_caught_stop(signal);
  if (!action.is_function()) return ends_process && action.handler == SIG_DFL;
  if ((bit_of(signal) & heard_signals) != 0) return true;
  // Or it would run on our alternate stack, or its fault would go unseen.
  return (action.flags & SA_ONSTACK) != 0 || (action.mask & kFaultSignals) != 0 ||
         (ends_process && (action.flags & SA_RESETHAND) != 0);
}

struct sigaction with_stub(int signal, struct sigaction theirs, Hooked hooked) {
  Action action{theirs.sa_handler, bits_of(theirs.sa_mask), theirs.sa_flags};
  if (action_behind(action.handler) != nullptr || !needs_stub(signal, action)) return theirs;
  const bool is_crash = (bit_of(signal) & kFatalSignals & ~kLimitSignals) != 0;
  action.hides_faults = is_crash && hooked == Hooked::kYes && action.is_function() &&
                        !is_vm_handler(signal, action.handler);
  const unsigned number = intern(action);
  if (number == kStubs) return theirs;

  theirs.sa_handler = reinterpret_cast<sighandler_t>(stub_at(epitaph_signal_stubs, number));
  theirs.sa_flags |= SA_SIGINFO;
  if (!action.is_function()) {
    has_caught_ignored |= action.handler == SIG_IGN;
    theirs.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  } else if (is_crash) {
    theirs.sa_flags = (theirs.sa_flags | SA_ONSTACK) & ~SA_RESETHAND;
  } else {
    set_bits(theirs.sa_mask, action.mask & ~kFaultSignals);
  }
  if (action.hides_faults) {
    theirs.sa_flags |= SA_NODEFER;
    set_bits(theirs.sa_mask, mask_for_handler(action.blocks(signal)));
  }
  return theirs;
}

struct sigaction without_stub(struct sigaction kernels) {
  const Action* action = action_behind(kernels.sa_handler);
  if (action == nullptr) return kernels;
  // siginterrupt changes this flag in place.
  const int restart = (action->is_function() ? kernels.sa_flags : action->flags) & SA_RESTART;
  kernels.sa_handler = action->handler;
  kernels.sa_flags = (action->flags & ~SA_RESTART) | restart;
  set_bits(kernels.sa_mask, action->mask);
  return kernels;
}

struct sigaction kernels_action(int signal) {
  struct sigaction action{};
  libc_sigaction(signal, nullptr, &action);
  return action;
}

// If another thread sets an action meanwhile, that is the one to change.
template <typename Change>
void change_actions(uint64_t signals, Change change) {
  for (; signals != 0; signals &= signals - 1) {
    const int signal = __builtin_ctzll(signals) + 1;
    struct sigaction theirs = kernels_action(signal);
    for (sighandler_t expected = theirs.sa_handler;;) {
      const struct sigaction wanted = change(signal, theirs);
      if (wanted.sa_handler == expected || libc_sigaction(signal, &wanted, &theirs) != 0 ||
          theirs.sa_handler == expected) {
        break;
      }
      expected = wanted.sa_handler;
    }
  }
}

}  // namespace

const Action& action_of_stub(unsigned number) { return actions[number]; }

sighandler_t handler_of(int signal) { return without_stub(kernels_action(signal)).sa_handler; }

void catch_signals(uint64_t signals, Hooked hooked) {
  change_actions(signals, [&](int signal, const struct sigaction& theirs) {
    return with_stub(signal, theirs, hooked);
  });
}

void uncatch_signals(uint64_t signals) {
  change_actions(signals, [](int, const struct sigaction& ours) { return without_stub(ours); });
}

uint64_t uncatch_ignored_signals() {
  uint64_t ignored = 0;
  change_actions(has_caught_ignored ? kFatalSignals : 0, [&](int signal, struct sigaction ours) {
    if (without_stub(ours).sa_handler != SIG_IGN) return ours;
    ignored |= bit_of(signal);
    return without_stub(ours);
  });
  return ignored;
}

void set_catching_stop_signals(bool on) {
  if (catches_stop_signals == on) return;
  catches_stop_signals = on;
  change_actions(kStopSignals, [](int signal, const struct sigaction& present) {
    return with_stub(signal, without_stub(present), Hooked::kNo);
  });
}

void set_hearing_stop_signals(bool on) {
  heard_signals = on && has_hooks() ? bit_of(SIGTERM) | bit_of(SIGINT) : 0;
  catch_signals(heard_signals, Hooked::kNo);
}

void catch_alarm() {
  catches_alarm = true;
  catch_signals(bit_of(SIGALRM), Hooked::kNo);
}

void reset_handler(int signal, const Action& action) {
  struct sigaction theirs{};
  theirs.sa_flags = action.flags;
  set_bits(theirs.sa_mask, action.mask);
  const struct sigaction ours = with_stub(signal, theirs, Hooked::kNo);
  libc_sigaction(signal, &ours, nullptr);
}

void set_default_action(int signal) {
  const struct sigaction action{};
  libc_sigaction(signal, &action, nullptr);
}

// The action goes to `real` as it is, which may be libjsig's or a sanitizer's, and may keep it.
int set_action(SetAction* real, int signal, const struct sigaction* action,
               struct sigaction* before) {
  const bool needed =
      action != nullptr &&
      needs_stub(signal, {action->sa_handler, bits_of(action->sa_mask), action->sa_flags});
  const int result = real(signal, action, before);
  if (result != 0) return result;
  if (needed) catch_signals(bit_of(signal), Hooked::kYes);
  if (before != nullptr) *before = without_stub(*before);
  return 0;
}

sighandler_t set_handler(SetHandler* real, int signal, sighandler_t handler) {
  const sighandler_t before = real(signal, handler);
  if ((bit_of(signal) & (kFatalSignals | heard_signals)) != 0 || is_caught_stop(signal)) {
    const KeepErrno keep_errno;
    catch_signals(bit_of(signal), Hooked::kYes);
  }
  const Action* behind = action_behind(before);
  return behind != nullptr ? behind->handler : before;
}

}  // namespace epitaph::client
