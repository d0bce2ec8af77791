// The functions that give memory back, and those that map it again. The shared library exports
// them. They are not among the hooks of cpu/hook_list.h, since `free` is called too often for that.
#pragma once

#include "client/setup/modules.h"

namespace epitaph::client {

// For where the loader finds another's function first: libc's if the client was loaded late, or
// one of tcmalloc's, which makes its own system calls. Call it under the loader's lock.
void rebind_to_free_hooks(const Module& module);

// For a look-up in a library's own handle, as by ctypes or a downcall: a dlsym that gives the hook
// in place of libc's function. Null for any other name.
void* free_hook_finder(const char* name);

}  // namespace epitaph::client
