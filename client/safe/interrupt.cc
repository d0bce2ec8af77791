#include "client/safe/interrupt.h"

#include <fcntl.h>

#include "client/cpu/cpu.h"
#include "client/cpu/signal_frame.h"
#include "client/safe/callbacks.h"
#include "client/safe/crash.h"
#include "client/safe/fault.h"
#include "client/safe/service.h"
#include "client/safe/thread_state.h"
#include "schema/handoff/messages.h"

namespace epitaph::client {
namespace {

constexpr int kAskForReport = -1;  // other values name a slot to park in
constexpr int kParkWithinMs = 1000;
constexpr unsigned long kHasRestorer = 0x04000000;

// libc's sigaction refuses this signal.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
  void* restorer;
  uint64_t mask;
};

KernelAction libcs_action;
handoff::Region* parking_in;
uint32_t parking;  // odd while threads are to stay parked
uint32_t yet_to_park;

void exchange_action(int signal, const KernelAction* action, KernelAction* before) {
  sys(SYS_rt_sigaction, signal, action, before, sizeof action->mask);
}

bool interrupt(pid_t tid, int value) {
  siginfo_t info{};
  info.si_signo = handoff::kInterruptSignal;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = value;
  return queue_signal(tid, info);
}

void park(uint32_t slot, const ucontext_t& interrupted) {
  const uint32_t round = load(parking);
  if (round % 2 == 0 || slot >= handoff::kParkedThreads) return;
  const handoff::Context context = context_of(interrupted);
  store(parking_in->parked[slot], address_of(&context));
  if (__atomic_sub_fetch(&yet_to_park, 1, __ATOMIC_SEQ_CST) == 0) wake_all(&yet_to_park);
  while (load(parking) == round) sleep_while(&parking, round, 1000);
}

void answer_doorbell(const ucontext_t& interrupted) {
  if (sandboxed) return;
  const handoff::Context context = context_of(interrupted);
  report_and_go_on(
      {.cause = handoff::Cause::kSummoned, .context = &context, .signal_context = &interrupted}, 0);
}

void on_interrupt(int signal, siginfo_t* info, void* context) {
  if (info->si_code == POLL_IN) return answer_doorbell(*static_cast<ucontext_t*>(context));
  if (info->si_code != SI_QUEUE && info->si_code != SI_TIMER) {
    if (reinterpret_cast<uintptr_t>(libcs_action.handler) > 1) {
      libcs_action.handler(signal, info, context);
    }
    return;
  }

  if (this_thread.in_callback) {
    leave_callback_if_late();
  } else if (info->si_value.sival_int == kAskForReport) {
    const KeepErrno keep_errno;
    const Signal* undecided =
        Undecided::above(stack_pointer_of(*static_cast<ucontext_t*>(context)));
    if (undecided != nullptr) report(*undecided, false);
  } else if (info->si_value.sival_int > 0) {
    park(info->si_value.sival_int - 1, *static_cast<ucontext_t*>(context));
  }
}

}  // namespace

void catch_interrupts() {
  KernelAction action{};
  exchange_action(handoff::kInterruptSignal, nullptr, &action);
  if (action.handler == on_interrupt) return;
  libcs_action = action;
  // Unwinders know libc's way back from a handler, which any action set through libc has.
  exchange_action(SIGSEGV, nullptr, &action);
  action.handler = on_interrupt;
  action.flags = (action.flags & kHasRestorer) | SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  action.mask = ~uint64_t{0};
  exchange_action(handoff::kInterruptSignal, &action, nullptr);
}

void make_doorbell(int (&pipe)[2]) {
  if (sys(SYS_pipe2, pipe, O_CLOEXEC | O_NONBLOCK) != 0) return;
  sys(SYS_fcntl, pipe[0], F_SETSIG, handoff::kInterruptSignal);
  sys(SYS_fcntl, pipe[0], F_SETOWN, current_pid());
}

bool ask_for_report(pid_t tid) {
  catch_interrupts();
  return interrupt(tid, kAskForReport);
}

void park_threads(handoff::Region& shared) {
  catch_interrupts();
  const uint32_t count = at_most(load(shared.parked_count), handoff::kParkedThreads);
  parking_in = &shared;
  store(yet_to_park, count);
  store(parking, parking | 1);
  const pid_t self = current_tid();

  for (uint32_t slot = 0; slot < count; ++slot) {
    const auto tid = static_cast<pid_t>(load(shared.parked[slot]));
    if (tid == self || !interrupt(tid, static_cast<int>(slot + 1))) {
      __atomic_sub_fetch(&yet_to_park, 1, __ATOMIC_SEQ_CST);
    }
  }
  const int64_t deadline = now_ms() + kParkWithinMs;
  for (uint32_t left; (left = load(yet_to_park)) != 0 && now_ms() < deadline;) {
    sleep_while(&yet_to_park, left, 10);
  }
}

void unpark_threads() {
  if (parking % 2 == 0) return;
  store(parking, parking + 1);
  wake_all(&parking);
}

}  // namespace epitaph::client
