#include "client/safe/vm.h"

#include <string.h>
#include <unistd.h>

#include "client/safe/actions.h"
#include "client/safe/crash.h"
#include "client/safe/error_log.h"
#include "client/safe/exits.h"
#include "client/safe/fault.h"
#include "client/safe/oom_errors.h"
#include "client/safe/service.h"
#include "client/safe/stops.h"
#include "client/safe/text.h"

namespace epitaph::client {
namespace {

// Each of these is a list of strings, which ends with an empty one.
constexpr char kFatalLines[] =
    "FATAL ERROR in native method: \0"
    "Terminating due to java.lang.OutOf\0"
    "Aborting due to java.lang.OutOf\0";
constexpr char kAfterReason[] = "# JRE version\0# Possible\0# An error\0# Can not\0";

// A Java program may handle the other fatal signals itself.
constexpr uint64_t kVmSignals = bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGFPE) | bit_of(SIGILL)
#ifdef __powerpc64__
                                | bit_of(SIGTRAP)
#endif
    ;

uint64_t signals_of_vm;  // whose handler it has set
pid_t reporter_tid;

// The reporter's words are held back until the report is made, since its output may be blocked.
pid_t speaker_tid;
char words[handoff::Request{}.message.kCapacity + 2];
size_t words_size;
int held_for_fd = -1;

bool starts_with_any(const char* text, size_t size, const char* starts) {
  for (; *starts != '\0'; starts += strlen(starts) + 1) {
    if (after(text, starts, size) != nullptr) return true;
  }
  return false;
}

void keep_words(const char* text, size_t size) {
  size = at_most(size, sizeof words - 1 - words_size);
  memcpy(words + words_size, text, size);
  words_size += size;
  words[words_size] = '\0';
}

void report_words(const handoff::Context& caller, bool vm_continues) {
  report_crash({.cause = handoff::Cause::kVm,
                .context = &caller,
                .message = words,
                .vm_continues = vm_continues});
  if (held_for_fd >= 0) vm.write(held_for_fd, words, words_size);
  held_for_fd = -1;
  store(speaker_tid, -1);
}

void begin_error_report() {
  const pid_t tid = current_tid();
  if (!compare_and_swap(reporter_tid, 0, tid) || crash_reported()) return;
  // A library's handler has chained to the VM's.
  if (Undecided::report(true)) return;
  store(speaker_tid, tid);
  words_size = 0;
}

// Returns whether the text was held back.
bool hear_reporter(int fd, const char* text, size_t size, const handoff::Context& caller) {
  if (load(speaker_tid) == reporter_tid) {
    const bool more = fd <= STDERR_FILENO && (held_for_fd < 0 || fd == held_for_fd) &&
                      !starts_with_any(text, size, kAfterReason);
    const size_t held = words_size;
    if (more) keep_words(text, size);
    if (more && words_size == held + size) {
      held_for_fd = fd;
      return true;
    }
    words_size = held;
    report_words(caller, true);
  }
  follow_error_log(fd, text, size);
  return false;
}

void before_exit(int status, const handoff::Context& caller) {
  if (!is_service()) return;
  const bool fatal = vm_last_words() != nullptr;
  if (service_link.region() != nullptr && (fatal || load(reporter_tid) != 0)) {
    store(service_link.region()->exit.code, (status & 0xff) + 1);
  }
  if (fatal) report_words(caller, false);
  if (!finish_vm_crash()) yield_to_crash();
  note_exit(status, nullptr);
}

}  // namespace

constinit Vm vm{};

bool is_vm_handler(int signal, sighandler_t handler) {
  return (bit_of(signal) & kVmSignals) != 0 && handler != SIG_DFL && handler == vm.signal_handler;
}

void note_vm_handlers() {
  const sighandler_t handler = handler_of(SIGSEGV);
  if (!vm.code.contains(reinterpret_cast<uintptr_t>(handler))) return;
  vm.signal_handler = handler;
  signals_of_vm = kVmSignals;
}

const char* vm_last_words() {
  const pid_t speaker = load(speaker_tid);
  return speaker > 0 && speaker == current_tid() ? words : nullptr;
}

int vm_sigaction(int signal, const struct sigaction* action, struct sigaction* before) {
  const uint64_t bit = action != nullptr ? bit_of(signal) & kVmSignals : 0;
  if ((bit & signals_of_vm & bit_of(SIGSEGV)) != 0) begin_error_report();
  if ((bit & ~signals_of_vm) != 0 && load(reporter_tid) == 0) {
    signals_of_vm |= bit;
    if (signal == SIGSEGV) vm.signal_handler = action->sa_handler;
    // libjsig would chain to the stub that it finds.
    uncatch_signals(bit);
  }
  return set_action(vm.set_action, signal, action, before);
}

extern "C" ssize_t epitaph_vm_write_from(int fd, const char* text, size_t size,
                                         const handoff::Context& caller) {
  const pid_t reporter = load(reporter_tid);
  if (reporter != 0) {
    if (reporter == current_tid() && hear_reporter(fd, text, size, caller)) {
      return static_cast<ssize_t>(size);
    }
  } else if (fd <= STDERR_FILENO && starts_with_any(text, size, kFatalLines) &&
             compare_and_swap(speaker_tid, 0, current_tid())) {
    keep_words(text, size);
  } else if (fd <= STDERR_FILENO && hear_oom_error(fd, text, size, caller)) {
    return static_cast<ssize_t>(size);
  }
  if (fd <= STDERR_FILENO) hear_start(text, size);
  return vm.write(fd, text, size);
}

extern "C" void epitaph_vm_exit_from(int status, void*, void*, const handoff::Context& caller) {
  before_exit(status, caller);
  vm.exit(status);
}

extern "C" void epitaph_vm_exit_now_from(int status, void*, void*, const handoff::Context& caller) {
  before_exit(status, caller);
  await_hang_check();
  mark_end(handoff::Ending::kOrdinary);
  report_exit();
  vm.exit_now(status);
}

}  // namespace epitaph::client
