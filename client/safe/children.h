// What a process sees of its children, and tells the handler at nearly no cost. A child holds
// nothing itself, and only its parent learns how it ended.
#pragma once

#include <sys/types.h>

namespace epitaph::client {

// Has the handler look for a service's children soon.
void announce_children();

void note_fork(pid_t child);
// After a wait. `signal` is 0 for a child that has exited.
void note_reaped(pid_t child, int signal);

// Whether that signal ended the last child, so that raising it only passes the status on.
bool is_childs_signal(int signal);
// To a signal, so that the child may be about to get a record.
bool has_just_lost_child();

// Before SIGKILL is sent to that pid or, as for kill, that group. A helper also names itself,
// before it passes its child's signal on.
void announce_kill(pid_t target);

// daemon(), whose parent exits before it could tell of the child.
int daemonize(int keep_directory, int keep_streams);

}  // namespace epitaph::client
