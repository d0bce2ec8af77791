// Alternate signal stacks, without which a stack overflow ends the process unseen. The application
// is never told of ours, and its handlers run on one only in place of a small one of its own.
#pragma once

#include <signal.h>

#include "client/safe/actions.h"

namespace epitaph::client {

// What a thread that is being started is to run.
struct ThreadStart {
  void* routine;
  void* argument;
  size_t stack_size;  // 0 if unknown
};

// Stacks are cut from a few large mappings, since a process may have only so many. Null when there
// is no memory.
char* take_stack();
void give_back(char* stack);
// Comes with each of those stacks, but on a page that many share.
ThreadStart& start_of(char* stack);

// Makes it the calling thread's, unless the application has set one that is large enough.
void use_stack(char* stack);
// Returns the calling thread's, unless it is running on it.
char* stop_using_stack();

// sigaltstack, through `real`.
int set_stack(decltype(&sigaltstack) real, const stack_t* stack, stack_t* before);

// After mlockall.
void unlock_stacks();

// Go's runtime takes the stack that it finds, and cannot have a handler run on a goroutine's.
extern bool go_present;

// In a handler whose frame the kernel has put at `frame`. If it would have gone on the interrupted
// stack without the client, copies it there and returns by how far. kNoRoom means that the kernel
// would have killed the process instead.
inline constexpr intptr_t kNoRoom = 1;
intptr_t move_frame(const Action& action, ucontext_t& context, uintptr_t frame);

}  // namespace epitaph::client
