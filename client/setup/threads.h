// Gives each new thread an alternate stack, and keeps its faults unblocked.
#pragma once

#include <pthread.h>
#include <signal.h>

namespace epitaph::client {

// Returns 0 or ENOMEM. The stack is freed when the thread ends.
int cover_thread();

// pthread_create, through `real`.
using CreateThread = int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
int create_thread(CreateThread* real, pthread_t* thread, const pthread_attr_t* attributes,
                  void* (*routine)(void*), void* argument);

// These stand in for thrd_create and clone.
int create_c11_thread(pthread_t* thread, void* routine, void* argument);
int clone_task(int (*routine)(void*), void* stack, int flags, void* argument, void* parent_tid,
               void* tls, void* child_tid);

// For timer_create and mq_notify, whose threads libc starts by itself. Returns the event to pass.
sigevent* cover_notifications(sigevent* event, sigevent& copy);

}  // namespace epitaph::client
