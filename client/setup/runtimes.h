// What the client does about particular modules: a JVM, a C++ runtime, Go's, and bash.
//
// If the loader finds libc before the client, as when that is loaded late, it also rebinds every
// module's imports to the hooks. dlsym follows the loading of a module, and tells it to look again.
#pragma once

#include <stdint.h>

namespace epitaph::client {

// It waits for the loader's lock, so call it only where dlsym could be called.
void look_at_new_modules();

// Returns the function that is to answer.
void* before_dlsym(void* handle, const char* name, uintptr_t caller);

// Learns an uncaught exception's type.
void note_abort_by_cxx_runtime(uintptr_t caller);

}  // namespace epitaph::client
