// Alternate signal stacks, without which a stack overflow ends the process unseen.
#pragma once

#include <pthread.h>

namespace epitaph::client {

// Once. Covers the calling thread, and makes the stacks for callbacks.
void prepare_stacks();

// Returns 0 or ENOMEM. The stack is freed when the thread ends.
int cover_thread();

using CreateThread = int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
CreateThread hooked_pthread_create;
extern CreateThread* real_pthread_create;

}  // namespace epitaph::client
