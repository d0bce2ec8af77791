#include "client/safe/masks.h"

#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

constexpr uint64_t kMarker = bit_of(SIGSTKFLT);

// ThreadState::hidden_faults has the marker too if only we have blocked it.
uint64_t hidden_under(uint64_t kernels) {
  return (kernels & kMarker) != 0 ? this_thread.hidden_faults : 0;
}

// Remembers those of `hidable` that `wanted` has, and returns the mask for the kernel.
uint64_t hide(uint64_t wanted, uint64_t hidable) {
  const uint64_t hidden = wanted & hidable & kFaultSignals;
  this_thread.hidden_faults = hidden != 0 ? hidden | (~wanted & kMarker) : 0;
  return hidden != 0 ? (wanted & ~hidden) | kMarker : wanted;
}

}  // namespace

uint64_t apparent_mask(uint64_t kernels) {
  const uint64_t hidden = hidden_under(kernels);
  return (kernels | hidden) & ~(hidden & kMarker);
}

void hide_blocked_faults() {
  const uint64_t inherited = change_mask(SIG_BLOCK, 0);
  if ((inherited & kFaultSignals) != 0) change_mask(SIG_SETMASK, hide(inherited, kFaultSignals));
}

bool reveal_blocked_faults() {
  if (this_thread.hidden_faults == 0) return false;
  const uint64_t kernels = change_mask(SIG_BLOCK, 0);
  const uint64_t apparent = apparent_mask(kernels);
  if (apparent != kernels) change_mask(SIG_SETMASK, apparent);
  this_thread.hidden_faults = 0;
  return apparent != kernels;
}

int set_mask(SetMask* real, int how, const sigset_t* set, sigset_t* before) {
  const uint64_t named = set != nullptr ? bits_of(*set) : 0;
  const bool blocks_faults = how != SIG_UNBLOCK && (named & kFaultSignals) != 0;
  const bool valid = set == nullptr || how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK;
  if (!valid || (!blocks_faults && this_thread.hidden_faults == 0)) return real(how, set, before);

  const uint64_t kernels = change_mask(SIG_BLOCK, 0);
  const uint64_t apparent = apparent_mask(kernels);
  if (set != nullptr) {
    const uint64_t wanted = how == SIG_BLOCK     ? apparent | named
                            : how == SIG_UNBLOCK ? apparent & ~named
                                                 : named;
    sigset_t changed{};
    set_bits(changed, hide(wanted, (kernels & kMarker) != 0 ? hidden_under(kernels) : ~0UL));
    real(SIG_SETMASK, &changed, nullptr);
  }
  if (before != nullptr) set_bits(*before, apparent);
  return 0;
}

uint64_t mask_for_handler(uint64_t blocked) {
  return (blocked & kFaultSignals) != 0 ? (blocked & ~kFaultSignals) | kMarker : blocked;
}

void hide_in_handler(uint64_t blocked, uint64_t interrupted_mask) {
  if ((interrupted_mask & kMarker) == 0) {
    hide(blocked, kFaultSignals);
  } else if (const uint64_t more = blocked & kFaultSignals & ~this_thread.hidden_faults) {
    change_mask(SIG_BLOCK, more);
  }
}

void leave_pending(const siginfo_t& info, ucontext_t& interrupted) {
  const uint64_t signal = bit_of(info.si_signo);
  change_mask(SIG_BLOCK, signal);
  set_bits(interrupted.uc_sigmask, bits_of(interrupted.uc_sigmask) | signal);
  if (info.si_code == SI_TKILL) {
    queue_signal(current_tid(), info);
  } else {
    // It goes to the whole process. The kernel lets a thread keep the sender only under its own id.
    sys(SYS_rt_sigqueueinfo, current_tid(), info.si_signo, &info);
  }
}

}  // namespace epitaph::client
