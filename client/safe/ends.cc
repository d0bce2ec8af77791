#include "client/safe/ends.h"

#include "client/safe/actions.h"
#include "client/safe/children.h"
#include "client/safe/crash.h"
#include "client/safe/exits.h"
#include "client/safe/fault.h"
#include "client/safe/service.h"
#include "client/safe/settings.h"
#include "client/safe/stops.h"
#include "client/safe/text.h"
#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

using handoff::Ending;

constexpr uint64_t kEndingSignals =
    kFatalSignals | kStopSignals | bit_of(SIGKILL) | bit_of(SIGQUIT);

void before_end(Ending ending) {
  Undecided::report();
  if (!finish_vm_crash()) yield_to_crash();
  mark_end(ending);
}

bool may_end_by(int signal) {
  return (bit_of(signal) & kEndingSignals) != 0 && (!sandboxed || this_thread.undecided != nullptr);
}

void before_own_signal(int signal) {
  // The kernel discards what init sends to itself.
  if (handler_of(signal) != SIG_DFL || current_pid() == 1 || Undecided::report()) return;
  if ((bit_of(signal) & kStopSignals) != 0) {
    mark_end(Ending::kOrdinary);
  } else if (is_childs_signal(signal)) {
    mark_end(Ending::kPassedOn);
    if (!is_service()) announce_kill(current_pid());
    uncatch_signals(bit_of(signal));
  }
}

}  // namespace

void before_exit() {
  await_hang_check();
  before_end(Ending::kOrdinary);
  report_exit();
}

void before_exit(int status) {
  if (status != 0) Undecided::report_anywhere();
  before_exit();
}

void before_sudden_exit(int status) {
  note_exit(status, nullptr);
  before_exit(status);
}

// A crash handler sets one in case it hangs.
void before_alarm() {
  if (this_thread.undecided != nullptr) catch_alarm();
}

void before_raise(int signal) {
  this_thread.raises_abort = signal == SIGABRT;
  if (may_end_by(signal)) before_own_signal(signal);
}

void before_kill(pid_t target, int signal) {
  if (!may_end_by(signal)) return;
  const bool alone = target == current_pid();
  if (alone || target == 0) before_own_signal(signal);
  if (!alone && signal == SIGKILL) announce_kill(target);
}

Exec::Exec(const char* program, char* const* environment) {
  if (has_filter) pass_on_filter(environment);
  if (is_service() && service_link.region() != nullptr) {
    set_text(service_link.region()->next_program, program);
  }
  before_end(Ending::kExec);
  ignored_ = uncatch_ignored_signals();
  // A vfork child shares this with its parent.
  const uint64_t hidden = this_thread.hidden_faults;
  revealed_ = reveal_blocked_faults();
  this_thread.hidden_faults = hidden;
}

Exec::~Exec() {
  const KeepErrno keep_errno;
  if (revealed_) hide_blocked_faults();
  catch_signals(ignored_, Hooked::kYes);
  run_on();
}

}  // namespace epitaph::client
