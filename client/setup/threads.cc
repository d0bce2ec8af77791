#include "client/setup/threads.h"

#include <sched.h>

#include "client/safe/interrupt.h"
#include "client/safe/libc.h"
#include "client/safe/masks.h"
#include "client/safe/reserved.h"
#include "client/safe/service.h"
#include "client/safe/stacks.h"
#include "client/safe/thread_state.h"
#include "client/setup/free_record.h"

namespace epitaph::client {
namespace {

using Routine = void*(void*);
using Notification = void(sigval);

pthread_key_t key_plus_one;
// An event has room for one word, which is the application's. So each function gets a stub.
Notification* notifications[16];

void uncover(void* value) {
  // Once more, so that the destructors of younger keys are covered too.
  if (!this_thread.is_ending) {
    this_thread.is_ending = true;
    pthread_setspecific(key_plus_one - 1, value);
    return;
  }
  if (sandboxed) return;
  if (char* stack = stop_using_stack()) give_back(stack);
}

// Null in a sandbox, which may not allow sigaltstack.
char* stack_for_thread() {
  if (!started || sandboxed) return nullptr;
  if (pthread_key_t key = 0; load(key_plus_one) == 0) {
    if (pthread_key_create(&key, uncover) != 0) return nullptr;
    if (!compare_and_swap(key_plus_one, 0, key + 1)) pthread_key_delete(key);
  }
  return take_stack();
}

void cover(char* stack) {
  use_stack(stack);
  pthread_setspecific(key_plus_one - 1, stack);
  if (has_hooks()) hide_blocked_faults();
}

// The last call is a jump, so the thread's stack shows no frame of ours. A C11 thread's routine
// leaves its int in the same register.
void* start_covered(void* stack) {
  const ThreadStart start = start_of(static_cast<char*>(stack));
  cover(static_cast<char*>(stack));
  record_thread_stack(start.stack_size);
  return reinterpret_cast<Routine*>(start.routine)(start.argument);
}

size_t stack_size_of(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  if (attributes == nullptr) pthread_attr_init(&defaults);
  size_t size = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &size);
  return size;
}

// `create` returns 0 when the thread has started.
template <typename Create>
int start_thread(ThreadStart start, Create create) {
  char* stack = stack_for_thread();
  if (stack != nullptr) start_of(stack) = start;
  const bool revealed = reveal_blocked_faults();
  const int error = stack != nullptr
                        ? create(start_covered, stack)
                        : create(reinterpret_cast<Routine*>(start.routine), start.argument);
  if (revealed) hide_blocked_faults();
  if (error != 0) give_back(stack);
  // glibc sets its own handler of that signal at the first thread.
  static bool has_threads;
  if (!load(has_threads) && !sandboxed && is_service()) {
    catch_interrupts();
    store(has_threads, true);
  }
  return error;
}

// Its thread-local storage is its creator's.
int start_cloned(void* stack) {
  const ThreadStart start = start_of(static_cast<char*>(stack));
  const stack_t ours{.ss_sp = stack, .ss_size = kAlternateStackBytes};
  sys(SYS_sigaltstack, &ours, nullptr);
  const int status = reinterpret_cast<int (*)(void*)>(start.routine)(start.argument);
  change_mask(SIG_SETMASK, ~uint64_t{0});
  give_back(static_cast<char*>(stack));
  return status;
}

template <unsigned kNumber>
void notify_covered(sigval value) {
  cover_thread();
  notifications[kNumber](value);
}

template <unsigned kNumber = 0>
Notification* stub_for(Notification* function) {
  if constexpr (kNumber == sizeof notifications / sizeof *notifications) {
    return function;
  } else {
    compare_and_swap(notifications[kNumber], nullptr, function);
    return notifications[kNumber] == function ? notify_covered<kNumber>
                                              : stub_for<kNumber + 1>(function);
  }
}

}  // namespace

int cover_thread() {
  if (this_thread.alternate_stack != nullptr) return 0;
  char* stack = stack_for_thread();
  if (stack == nullptr) return ENOMEM;
  cover(stack);
  return 0;
}

int create_thread(CreateThread* real, pthread_t* thread, const pthread_attr_t* attributes,
                  void* (*routine)(void*), void* argument) {
  return start_thread(
      {reinterpret_cast<void*>(routine), argument, stack_size_of(attributes)},
      [&](Routine* run, void* data) { return real(thread, attributes, run, data); });
}

int create_c11_thread(pthread_t* thread, void* routine, void* argument) {
  return start_thread({routine, argument, stack_size_of(nullptr)}, [&](Routine* run, void* data) {
    return next<int(pthread_t*, Routine*, void*)>(Hook::thrd_create)(thread, run, data);
  });
}

int clone_task(int (*routine)(void*), void* stack, int flags, void* argument, void* parent_tid,
               void* tls, void* child_tid) {
  if ((flags & CLONE_THREAD) == 0) before_bare_fork();
  // With storage of another layout, the client's code cannot run on it.
  const bool is_thread = (flags & (CLONE_THREAD | CLONE_SETTLS)) == CLONE_THREAD;
  char* ours = is_thread && routine != nullptr && !sandboxed ? take_stack() : nullptr;
  if (ours != nullptr) start_of(ours) = {reinterpret_cast<void*>(routine), argument};
  const int tid = next<decltype(clone)>(Hook::clone)(
      ours != nullptr ? start_cloned : routine, stack, flags, ours != nullptr ? ours : argument,
      parent_tid, tls, child_tid);
  if (tid < 0) give_back(ours);
  return tid;
}

sigevent* cover_notifications(sigevent* event, sigevent& copy) {
  if (event == nullptr || event->sigev_notify != SIGEV_THREAD) return event;
  copy = *event;
  copy.sigev_notify_function = stub_for(event->sigev_notify_function);
  return &copy;
}

}  // namespace epitaph::client
