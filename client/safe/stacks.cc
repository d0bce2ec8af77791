#include "client/safe/stacks.h"

#include <string.h>
#include <sys/mman.h>

#include "client/cpu/signal_frame.h"
#include "client/safe/reserved.h"
#include "client/safe/thread_state.h"

namespace epitaph::client {
namespace {

// A smaller one of the application's may have no room for a report under its handler, and under the
// second frame that we cause when that aborts.
constexpr size_t kLeastUsableStack = 24 << 10;
constexpr uintptr_t kSmallestPage = 4096;
constexpr uintptr_t kLargestThreadStack = 256 << 20;

// The end of a mapping that starts with a guard and stacks. Each has twice as many as the last.
struct Slab {
  static constexpr unsigned kFewestStacks = 2;
  static constexpr unsigned kMostStacks = 512;

  Slab* next;
  unsigned count;
  bool taken[kMostStacks];
  ThreadStart starts[kMostStacks];

  static size_t offset_for(unsigned count) { return kLargestPage + count * kAlternateStackBytes; }
  static size_t size_for(unsigned count) { return offset_for(count) + sizeof(Slab); }
  char* mapping() { return reinterpret_cast<char*>(this) - offset_for(count); }
  char* stack(unsigned index) { return mapping() + offset_for(index); }
  unsigned index_of(const char* one) { return (one - stack(0)) / kAlternateStackBytes; }
};

Slab* first_slab;

// Another thread may be first.
void add_slab(Slab*& link, unsigned count) {
  char* mapped = map_memory(Slab::size_for(count));
  if (mapped == nullptr) return;
  sys(SYS_mprotect, mapped, kLargestPage, PROT_NONE);
  auto* slab = reinterpret_cast<Slab*>(mapped + Slab::offset_for(count));
  slab->count = count;
  if (!compare_and_swap(link, nullptr, slab)) sys(SYS_munmap, mapped, Slab::size_for(count));
}

Slab* slab_of(const char* stack) {
  Slab* slab = load(first_slab);
  while (slab != nullptr && (stack < slab->stack(0) || stack >= slab->stack(slab->count))) {
    slab = load(slab->next);
  }
  return slab;
}

bool is_enabled(const stack_t& stack) { return (stack.ss_flags & SS_DISABLE) == 0; }

bool is_ours(const stack_t& stack) {
  return stack.ss_sp != nullptr && stack.ss_sp == this_thread.alternate_stack;
}

// `theirs` is what the kernel has.
void stand_in_for(const stack_t& theirs) {
  if (is_enabled(theirs) && theirs.ss_size >= kLeastUsableStack) return;
  this_thread.small_stack = is_enabled(theirs) ? theirs : stack_t{};
  const stack_t ours{.ss_sp = this_thread.alternate_stack, .ss_size = kAlternateStackBytes};
  sys(SYS_sigaltstack, &ours, nullptr);
}

bool belongs_on_interrupted_stack(const Action& action, const ucontext_t& context) {
  if ((action.flags & SA_ONSTACK) == 0) return true;
  const uintptr_t near = this_thread.place_on_stack;
  const Span own_stack{near - kLargestThreadStack, near + kLargestThreadStack};
  return is_ours(context.uc_stack) && this_thread.small_stack.ss_size == 0 && !go_present &&
         own_stack.contains(stack_pointer_of(context));
}

}  // namespace

bool go_present;

char* take_stack() {
  unsigned count = Slab::kFewestStacks;
  for (Slab** link = &first_slab;; count = at_most(2 * count, Slab::kMostStacks)) {
    if (load(*link) == nullptr) add_slab(*link, count);
    Slab* slab = load(*link);
    if (slab == nullptr) return nullptr;
    for (unsigned n = 0; n < slab->count; ++n) {
      bool& taken = slab->taken[n];
      if (!load(taken) && compare_and_swap(taken, false, true)) return slab->stack(n);
    }
    link = &slab->next;
  }
}

void give_back(char* stack) {
  if (Slab* slab = slab_of(stack)) store(slab->taken[slab->index_of(stack)], false);
}

ThreadStart& start_of(char* stack) {
  Slab* slab = slab_of(stack);
  return slab->starts[slab->index_of(stack)];
}

void use_stack(char* stack) {
  this_thread.alternate_stack = stack;
  this_thread.place_on_stack = address_of(__builtin_frame_address(0));
  stack_t theirs{.ss_flags = SS_DISABLE};
  sys(SYS_sigaltstack, nullptr, &theirs);
  stand_in_for(theirs);
}

char* stop_using_stack() {
  stack_t present{};
  sys(SYS_sigaltstack, nullptr, &present);
  const stack_t none{.ss_flags = SS_DISABLE};
  if (is_ours(present) && sys(SYS_sigaltstack, &none, nullptr) != 0) return nullptr;
  char* stack = this_thread.alternate_stack;
  this_thread.alternate_stack = nullptr;
  return stack;
}

int set_stack(decltype(&sigaltstack) real, const stack_t* stack, stack_t* before) {
  const stack_t theirs = stack != nullptr ? *stack : stack_t{};
  const int result = real(stack, before);
  if (result != 0 || this_thread.alternate_stack == nullptr) return result;
  if (before != nullptr && is_ours(*before)) {
    const stack_t& small = this_thread.small_stack;
    *before = {small.ss_sp, small.ss_size != 0 ? before->ss_flags : SS_DISABLE, small.ss_size};
  }
  if (stack != nullptr) stand_in_for(theirs);
  return 0;
}

void unlock_stacks() {
  for (Slab* slab = load(first_slab); slab != nullptr; slab = load(slab->next)) {
    sys(SYS_munlock, slab->mapping(), Slab::size_for(slab->count));
  }
}

intptr_t move_frame(const Action& action, ucontext_t& context, uintptr_t frame) {
  const uintptr_t bottom = address_of(context.uc_stack.ss_sp);
  const Span alternate{bottom, bottom + context.uc_stack.ss_size};
  const uintptr_t interrupted = stack_pointer_of(context);
  if (!alternate.contains(frame) || alternate.contains(interrupted) ||
      !belongs_on_interrupted_stack(action, context)) {
    return 0;
  }
  const uintptr_t shift = (interrupted - kRedZone - alternate.end) & ~(kFrameAlignment - 1);
  const uintptr_t size = alternate.end - frame;
  const uintptr_t first = frame + shift;
  for (uintptr_t at = first; at - first < size; at = (at | (kSmallestPage - 1)) + 1) {
    if (!is_writable(at)) return kNoRoom;
  }
  memcpy(reinterpret_cast<void*>(first), reinterpret_cast<void*>(frame), size);
  adjust_moved(*reinterpret_cast<ucontext_t*>(address_of(&context) + shift),
               static_cast<intptr_t>(shift));
  return static_cast<intptr_t>(shift);
}

}  // namespace epitaph::client
