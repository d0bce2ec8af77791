#include "client/safe/callbacks.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <time.h>

#include "client/cpu/cpu.h"
#include "client/safe/actions.h"
#include "client/safe/interrupt.h"
#include "client/safe/libc.h"
#include "client/safe/reserved.h"
#include "client/safe/stacks.h"
#include "client/safe/state_memory.h"
#include "client/safe/text.h"
#include "client/safe/thread_state.h"
#include "schema/handoff/messages.h"

namespace epitaph::client {
namespace {

using handoff::Outcome;

constexpr uint32_t kProcessCallbacks = 32;
constexpr size_t kCallbackStackBytes = 256 << 10;

epitaph_mark* process_callbacks[kProcessCallbacks];
epitaph_mark* in_use;  // the one of them that may be running

// Of the present run. Static, so that a jump out of a callback loses none of it.
sigjmp_buf way_out;
int64_t started_ms;
int fault_signal;
epitaph_mark* next_mark;
uint32_t blobs_used;
uint32_t pieces_used;
epitaph_output output;

// Interrupts this thread when the handler, whose job that is, may not signal it.
class Alarm {
 public:
  Alarm() {
    const struct {
      uint64_t value;
      int signal;
      int how;
      pid_t tid;
      int padding[11];
    } event{0, handoff::kInterruptSignal, /*SIGEV_THREAD_ID*/ 4, current_tid(), {}};
    if (sys(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_) != 0) timer_ = -1;
  }
  ~Alarm() { sys(SYS_timer_delete, timer_); }

  void restart() const {
    constexpr long kMs = 2L * handoff::kCallbackMs;
    const itimerspec when{.it_value = {kMs / 1000, kMs % 1000 * 1'000'000}};
    sys(SYS_timer_settime, timer_, 0, &when, nullptr);
  }

 private:
  int timer_ = -1;
};

// Even reading the mark can fault: it lives on a stack that may be smashed.
[[gnu::noinline]] void run_one(const epitaph_mark* mark, const Alarm& alarm) {
  handoff::State& shared = *mapped_state;
  const uint32_t index = blobs_used++ % handoff::kBlobs;
  next_mark = nullptr;
  handoff::Blob& blob = shared.blobs[index];
  blob = {.outcome = Outcome::kRunning, .offset = pieces_used};
  output = {&blob.size, shared.pieces + pieces_used, 0,
            at_most<uint32_t>(sizeof shared.pieces - pieces_used, handoff::kPieceBytes)};
  started_ms = now_ms();
  store(shared.blob_count, index + 1);
  alarm.restart();
  const int left_by = sigsetjmp(way_out, 1);
  if (left_by == 0) {
    this_thread.in_callback = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    next_mark = mark->outer;
    set_text(blob.name, mark->name);
    mark->callback(&output, mark->data);
  }
  this_thread.in_callback = false;
  blob.signal = fault_signal;
  pieces_used += output.size;
  const Outcome returned = output.room > 0 ? Outcome::kDone : Outcome::kOutOfRoom;
  store(blob.outcome, left_by == 0 ? returned : static_cast<Outcome>(left_by));
}

void run_all() {
  // A fault on the thread's alternate stack would start at its top again, over the crash's frames.
  const stack_t rescue{.ss_sp = take_stack(), .ss_size = kAlternateStackBytes};
  stack_t usual{};
  const bool switched = rescue.ss_sp != nullptr && sys(SYS_sigaltstack, &rescue, &usual) == 0;
  catch_signals(kFatalSignals, Hooked::kNo);
  const uint64_t mask = change_mask(SIG_UNBLOCK, kFatalSignals);
  catch_interrupts();
  const Alarm alarm;
  const KeepErrno keep_errno;

  blobs_used = 0;
  pieces_used = 0;
  epitaph_mark* const innermost = this_thread.marks;
  // The process's callbacks get their turn, however long the thread's list is.
  uint32_t room = handoff::kBlobs;
  for (const auto& slot : process_callbacks) room -= load(slot) != nullptr;
  for (next_mark = innermost; next_mark != nullptr && blobs_used < room;) run_one(next_mark, alarm);
  const bool left_out = next_mark != nullptr;
  for (auto& slot : process_callbacks) {
    epitaph_mark* mark = load(slot);
    if (mark == nullptr) continue;
    // Either remove_callback sees this, or we see the slot empty.
    compare_and_swap(in_use, nullptr, mark);
    if (compare_and_swap(slot, mark, mark)) run_one(mark, alarm);
    store(in_use, nullptr);
  }
  if (left_out) store(mapped_state->blob_count, handoff::kBlobs + 1);
  // An abandoned callback may have left marks of its own.
  this_thread.marks = innermost;
  change_mask(SIG_SETMASK, mask);
  usual.ss_flags &= ~SS_ONSTACK;
  if (switched) sys(SYS_sigaltstack, &usual, nullptr);
  give_back(static_cast<char*>(rescue.ss_sp));
}

void leave_callback(Outcome outcome) {
  next<void(sigjmp_buf, int)>(Hook::siglongjmp)(way_out, static_cast<int>(outcome));
}

}  // namespace

void push_mark(epitaph_mark* mark) {
  mark->outer = this_thread.marks;
  __atomic_signal_fence(__ATOMIC_RELEASE);
  this_thread.marks = mark;
}

void pop_mark(epitaph_mark* mark) { this_thread.marks = mark->outer; }

int add_callback(epitaph_mark* mark) {
  for (auto& slot : process_callbacks) {
    if (compare_and_swap(slot, nullptr, mark)) return 0;
  }
  return ENOSPC;
}

void remove_callback(epitaph_mark* mark) {
  for (auto& slot : process_callbacks) compare_and_swap(slot, mark, nullptr);
  const int64_t deadline = now_ms() + handoff::kAllCallbacksMs;
  while (load(in_use) == mark && !this_thread.in_callback && now_ms() < deadline) sleep_ms(1);
}

bool has_callbacks() {
  for (const auto& slot : process_callbacks) {
    if (load(slot) != nullptr) return true;
  }
  return this_thread.marks != nullptr;
}

void run_callbacks() {
  char* stack = map_memory(kLargestPage + kCallbackStackBytes);
  if (stack == nullptr) return run_all();
  sys(SYS_mprotect, stack, kLargestPage, PROT_NONE);
  epitaph_call_on_stack(run_all, stack + kLargestPage + kCallbackStackBytes);
  sys(SYS_munmap, stack, kLargestPage + kCallbackStackBytes);
}

void leave_callback_if_faulty(const siginfo_t& info) {
  if (info.si_code <= 0 && info.si_pid != current_pid()) return;
  fault_signal = info.si_signo;
  leave_callback(Outcome::kFaulted);
}

void leave_callback_if_late() {
  // The signal may have been meant for the callback before this one.
  if (now_ms() - started_ms < handoff::kCallbackMs - 1) return;
  leave_callback(Outcome::kTimedOut);
}

}  // namespace epitaph::client
