// A process with the client is a helper, which holds nothing, until it becomes a service, which
// stays connected and says how it ends. A forked child is a helper again.
#pragma once

#include "client/safe/link.h"

namespace epitaph::client {

// Whether the client has started in this process or in its parent.
extern bool started;
// Whether the process has begun to give itself a seccomp filter. The client then makes no system
// call of its own until a crash.
extern bool sandboxed;
// Whether it has gone on to do so.
extern bool has_filter;

// Its region stays mapped in forked children.
extern Link service_link;

// These two make a system call only on a thread that has forked without libc's handlers.
bool is_service();
bool is_bare_child();

// Connects, unless the handler already knows all that there is. Returns 0, or an errno value after
// one line on stderr.
int become_service(bool relabelled = false);
// Connects anew. Needs the LinkLock.
int open_service_link(uint32_t wait_ms, bool needs_new_handler = false);

// Whether the hooks see every ordinary end of this process.
void set_sees_every_end(bool sees);
// For a service; a helper says nothing.
void mark_end(handoff::Ending ending);
// Takes the mark back.
void run_on();

// Before a chroot or a seccomp filter. A worker of a service connects while it can.
void before_chroot();
void before_sandbox();

// Before a fork that runs no handlers, and the child's half of one that does.
void before_bare_fork();
void start_child();

}  // namespace epitaph::client
