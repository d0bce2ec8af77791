#include "client/safe/libc.h"

#include <sched.h>
#include <setjmp.h>

#include "client/safe/exports.h"
#include "client/safe/system.h"

namespace epitaph::client {
namespace {

constexpr char kNames[][18] = {
#define EPITAPH_NAME(name) #name,
    EPITAPH_HOOKS(EPITAPH_NAME)
#undef EPITAPH_NAME
};

void* next_functions[kHooks];
void* own_sigaction;
const link_map* libc;
const link_map* first_to_search;

// A hook can be called before the client's constructor, and from any thread. Each finds the same.
void find_modules() {
  if (load(first_to_search) != nullptr) return;
  const link_map* own = own_module();
  const link_map* first = first_module();
  for (const link_map* module = first; module != nullptr; module = module->l_next) {
    if (Exports(*module).find("gnu_get_libc_version") != nullptr ||
        Exports(*module).find("_dl_debug_addr") != nullptr) {
      store(libc, module);
      break;
    }
    if (module == own && Exports(*module).find("epitaph_client_1") != nullptr) first = own->l_next;
  }
  store(first_to_search, first);
}

// What the client needs for itself in a static program.
void* linked_function([[maybe_unused]] Hook hook) {
#ifndef EPITAPH_SHARED
  if (hook == Hook::sigaction) return reinterpret_cast<void*>(sigaction);
  if (hook == Hook::siglongjmp) return reinterpret_cast<void*>(siglongjmp);
  if (hook == Hook::clone) return reinterpret_cast<void*>(clone);
#endif
  return nullptr;
}

void* own_function(Hook hook) {
  void* found = find_in_libc(name_of(hook));
  return found != nullptr ? found : linked_function(hook);
}

}  // namespace

const char* name_of(Hook hook) { return kNames[static_cast<unsigned>(hook)]; }

bool has_hooks() {
  find_modules();
  return libc != nullptr;
}

bool is_interposed() {
  find_modules();
  return first_to_search != first_module();
}

void* next_function(Hook hook) {
  void*& known = next_functions[static_cast<unsigned>(hook)];
  if (void* function = load(known)) return function;
  find_modules();
  void* found = libc != nullptr ? find_from(first_to_search, name_of(hook)) : linked_function(hook);
  store(known, found);
  return found;
}

void* find_next(const char* name) {
  find_modules();
  return find_from(first_to_search, name, Versions::kAny);
}

void* find_in_libc(const char* name) {
  find_modules();
  return libc != nullptr ? Exports(*libc).find(name) : nullptr;
}

int libc_sigaction(int signal, const struct sigaction* action, struct sigaction* before) {
  if (load(own_sigaction) == nullptr) store(own_sigaction, own_function(Hook::sigaction));
  return reinterpret_cast<decltype(&sigaction)>(own_sigaction)(signal, action, before);
}

int libc_clone(int (*function)(void*), void* stack, int flags, void* argument) {
  return reinterpret_cast<decltype(&clone)>(own_function(Hook::clone))(function, stack, flags,
                                                                       argument);
}

}  // namespace epitaph::client
