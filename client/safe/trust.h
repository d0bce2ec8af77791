// A hello gives away the process's memory, and anyone can listen on an abstract name, or on a path
// in a directory such as /tmp.
#pragma once

#include <sys/types.h>

namespace epitaph::client {

// Whether a user who listens on that name is one of these:
//  - root, or the process's own user, now or when it started;
//  - the one that EPITAPH_SOCKET_UID names;
//  - the owner of this library, who could run any code in the process, as a pod's sidecar is;
//  - one who was given the path, in that not just anyone could have made any part of it.
bool is_trusted_listener(uid_t listener, const char* name);

}  // namespace epitaph::client
