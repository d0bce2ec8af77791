// The program and its libraries, as the loader has mapped them.
#pragma once

#include <link.h>

#include "client/safe/exports.h"
#include "client/safe/system.h"

namespace epitaph::client {

// A function of libc, and what a module is to call instead.
struct Rebinding {
  const char* name;
  void* real;
  void* replacement;
};

// For the function that the loader gives every module under that name, which is kept in `real`.
template <typename Real, typename Replacement>
Rebinding rebinding(const char* name, Real*& real, Replacement* replacement) {
  void* bound = find_from(first_module(), name);
  real = reinterpret_cast<Real*>(bound);
  return {name, bound, reinterpret_cast<void*>(replacement)};
}

class Module {
 public:
  explicit Module(const dl_phdr_info& info);

  Span span() const { return span_; }
  void* find(const char* name) const { return exports_.find(name); }
  // An import that somebody else has redirected is left alone.
  void rebind(const Rebinding* imports, size_t count) const;

 private:
  void set_slot(void*& slot, void* function, bool& opened) const;

  uintptr_t bias_;
  Exports exports_;
  Span span_{UINTPTR_MAX, 0};
  Span read_only_;
};

// Visits the modules that were loaded since the last call, once the loader has done with them, and
// returns whether there were any. It waits for the loader's lock.
bool visit_new_modules(void (*visit)(const Module&));

}  // namespace epitaph::client
