// The functions behind the hooks. The client calls those through here, and never by name.
#pragma once

#include <signal.h>

#include "client/cpu/hook_list.h"

namespace epitaph::client {

enum class Hook : unsigned {
#define EPITAPH_ENUMERATOR(name) name,
  EPITAPH_HOOKS(EPITAPH_ENUMERATOR)
#undef EPITAPH_ENUMERATOR
};
inline constexpr unsigned kHooks = static_cast<unsigned>(Hook::__libc_start_main) + 1;

const char* name_of(Hook hook);

// False in a static program.
bool has_hooks();
// Whether the loader finds the client's stubs before libc's functions, as when it is preloaded.
bool is_interposed();

// What the application would call without the client. Null if nothing has that name.
void* next_function(Hook hook);
template <typename Function>
Function* next(Hook hook) {
  return reinterpret_cast<Function*>(next_function(hook));
}

// The same for a function that is no Hook, in any version. It searches each time.
void* find_next(const char* name);

// libc's own, whatever libjsig or a sanitizer has put in front of it. Null in a static program.
void* find_in_libc(const char* name);
int libc_sigaction(int signal, const struct sigaction* action, struct sigaction* before);
int libc_clone(int (*function)(void*), void* stack, int flags, void* argument);

}  // namespace epitaph::client
