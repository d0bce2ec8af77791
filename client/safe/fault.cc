#include "client/safe/fault.h"

#include "client/cpu/cpu.h"
#include "client/safe/crash.h"
#include "client/safe/system.h"
#include "client/safe/thread_state.h"
#include "client/safe/vm.h"

namespace epitaph::client {
namespace {

handoff::Context context_of(const Signal& signal) {
  return client::context_of(*static_cast<ucontext_t*>(signal.context));
}

}  // namespace

char* const* abort_message;
CurrentException current_exception;

uintptr_t stack_pointer_of(const Signal& signal) {
  return context_of(signal).registers[kStackPointer];
}

bool overflowed_stack(const Signal& signal) {
  const uintptr_t stack_pointer = stack_pointer_of(signal);
  return signal.number == SIGSEGV && !was_sent(signal) &&
         Span{stack_pointer - 512, stack_pointer + 4096}.contains(signal.info->si_addr);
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

void die(const Signal& signal) {
  // The kernel discards what init sends to itself.
  if (current_pid() == 1) sys(SYS_exit_group, 128 + signal.number);
  change_mask(SIG_BLOCK, bit_of(signal.number));
  set_default_action(signal.number);
  if (!queue_signal(current_tid(), *signal.info)) sys(SYS_tkill, current_tid(), signal.number);
}

// A handler that recovers by a jump leaves the pointer behind. The thread is then off the alternate
// stack, or another signal has brought it back and overwritten the context.
const Signal* undecided_above(uintptr_t stack_pointer) {
  const Signal* signal = this_thread.undecided;
  stack_t alternate{};
  if (signal == nullptr || sys(SYS_sigaltstack, nullptr, &alternate) != 0) return nullptr;
  const auto bottom = reinterpret_cast<uintptr_t>(alternate.ss_sp);
  const auto frame = reinterpret_cast<uintptr_t>(signal);
  const bool above =
      Span{bottom, frame}.contains(stack_pointer) && frame < bottom + alternate.ss_size;
  return above && signal->self == signal && signal->stack_pointer == stack_pointer_of(*signal)
             ? signal
             : nullptr;
}

void report_undecided() {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (const Signal* signal = undecided_above(here)) report(*signal, false);
}

void note_exception(CurrentException current) {
  // A std::type_info is its vtable and its name.
  if (const char* const* type = current()) this_thread.exception_type = type[1];
}

}  // namespace epitaph::client
