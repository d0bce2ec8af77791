#include "client/safe/fault.h"

#include "client/cpu/cpu.h"
#include "client/safe/actions.h"
#include "client/safe/crash.h"
#include "client/safe/exits.h"
#include "client/safe/free_log.h"
#include "client/safe/interrupt.h"
#include "client/safe/service.h"
#include "client/safe/system.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

constexpr uintptr_t kLargestHandlerStack = 64 << 20;
// A handler that recovers, such as a collector's, is done by then.
constexpr int kRecoveryMs = 200;

// The last thread to have entered a handler, until it leaves.
pid_t tid_in_handler;

void withdraw() {
  if (this_thread.tid != 0 && load(tid_in_handler) == this_thread.tid) store(tid_in_handler, 0);
}

}  // namespace

char* const* abort_message;
CurrentException current_exception;

Signal::Signal(const siginfo_t& info, const ucontext_t& interrupted)
    : fault{.signal = info.si_signo, .code = info.si_code},
      context(context_of(interrupted)),
      ucontext(&interrupted) {
  if (was_sent()) {
    fault.sender_pid = info.si_pid;
    fault.sender_uid = info.si_uid;
  } else {
    fault.address = address_of(info.si_addr);
    note_fault_in_free_log(fault);
  }
}

bool Signal::was_sent_by_itself() const { return was_sent() && fault.sender_pid == current_pid(); }

// glibc leaves a message when it aborts by itself, which passes no hook.
bool Signal::comes_from_abort() const {
  return fault.signal == SIGABRT && fault.code == SI_TKILL && !this_thread.raises_abort &&
         (this_thread.in_abort || abort_message == nullptr || *abort_message != nullptr) &&
         was_sent_by_itself();
}

void report(const Signal& signal, bool vm_continues) {
  Incident incident{.cause = handoff::Cause::kSignal,
                    .context = &signal.context,
                    .fault = signal.fault,
                    .signal_context = signal.ucontext,
                    .vm_continues = vm_continues};
  // The handler has passed it on.
  if (vm_continues) incident.fault.foreign_handler = 0;
  if (signal.fault.signal == SIGABRT && signal.was_sent_by_itself()) {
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

void report_go_fault(const Signal& signal) {
  constexpr int kStatusOfPanic = 2;
  if (!vm_present()) close_free_log(signal.fault);
  if (signal.was_sent() || signal.fault.signal == SIGTRAP || vm_present() || sandboxed ||
      !is_bad_exit(kStatusOfPanic)) {
    return;
  }
  report_sparingly({.cause = handoff::Cause::kGoFault,
                    .context = &signal.context,
                    .fault = signal.fault,
                    .signal_context = signal.ucontext});
}

void die(const siginfo_t& info, ucontext_t& interrupted) {
  // The kernel discards what init sends to itself.
  if (current_pid() == 1) sys(SYS_exit_group, 128 + info.si_signo);
  change_mask(SIG_BLOCK, bit_of(info.si_signo));
  set_bits(interrupted.uc_sigmask, bits_of(interrupted.uc_sigmask) & ~bit_of(info.si_signo));
  set_default_action(info.si_signo);
  if (!queue_signal(current_tid(), info)) sys(SYS_tkill, current_tid(), info.si_signo);
}

Undecided::Undecided(const Signal& signal)
    : signal_(signal), outer_(find(signal.context.registers[kStackPointer])), seal_(seal()) {
  if (outer_ != nullptr) return;
  const stack_t& alternate = signal.ucontext->uc_stack;
  const uintptr_t bottom = address_of(alternate.ss_sp);
  const uintptr_t here = address_of(this);
  this_thread.undecided = this;
  this_thread.undecided_floor =
      here - bottom < alternate.ss_size ? bottom : here - at_most(here, kLargestHandlerStack);
}

Undecided::~Undecided() {
  this_thread.undecided = outer_;
  if (outer_ == nullptr) withdraw();
}

void Undecided::publish() const {
  if (outer_ != nullptr || sandboxed) return;
  if (this_thread.tid == 0) this_thread.tid = current_tid();
  store(tid_in_handler, this_thread.tid);
}

void Undecided::report_anywhere() {
  const pid_t tid = load(tid_in_handler);
  if (report() || tid == 0 || sandboxed || tid == current_tid() || crash_reported()) return;
  for (int ms = 0; ms < kRecoveryMs; ++ms) {
    if (load(tid_in_handler) != tid) return;
    sleep_ms(1);
  }
  if (!ask_for_report(tid)) return;
  for (int ms = 0; ms < kRecoveryMs && !crash_reported(); ++ms) sleep_ms(1);
  wait_for_report();
}

uintptr_t Undecided::seal() const { return ~address_of(this) ^ address_of(&signal_); }

// A handler that leaves by an exception, or by a jump that no hook sees, leaves the pointer behind.
// The thread is then above it, or has overwritten it on the way down again.
const Undecided* Undecided::find(uintptr_t stack_pointer) {
  const Undecided* first = this_thread.undecided;
  const bool inside = Span{this_thread.undecided_floor, address_of(first)}.contains(stack_pointer);
  return inside && is_readable(first) && first->seal_ == first->seal() && !is_bare_child()
             ? first
             : nullptr;
}

const Signal* Undecided::above(uintptr_t stack_pointer) {
  const Undecided* first = find(stack_pointer);
  return first != nullptr ? &first->signal_ : nullptr;
}

bool Undecided::report(bool vm_continues) {
  const Signal* signal = above(address_of(__builtin_frame_address(0)));
  if (signal != nullptr) client::report(*signal, vm_continues);
  return signal != nullptr;
}

void Undecided::before_jump(const void* buffer) {
  // A buffer in the handler's own frames leads to a place inside the handler.
  const Span handlers{address_of(__builtin_frame_address(0)), address_of(this_thread.undecided)};
  if (handlers.contains(buffer)) return;
  this_thread.undecided = nullptr;
  withdraw();
}

void note_exception(CurrentException current) {
  // A std::type_info is its vtable and its name.
  if (const char* const* type = current()) this_thread.exception_type = type[1];
}

}  // namespace epitaph::client
