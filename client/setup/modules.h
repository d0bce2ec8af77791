// The program and its libraries, as the loader has mapped them.
#pragma once

#include <link.h>

#include "client/safe/system.h"

namespace epitaph::client {

// A function of libc, and what a module is to call instead.
struct Hook {
  const char* name;
  void* real;
  void* replacement;
};

class Module {
 public:
  explicit Module(const dl_phdr_info& info);

  Span span() const { return span_; }
  // The address of a symbol that it exports, or null.
  void* find(const char* name) const;
  // Rebinds its imports. One that somebody else has redirected is left alone.
  void hook(const Hook* hooks, size_t count) const;

 private:
  void rebind(const ElfW(Rela) & relocation, const Hook* hooks, size_t count, bool& opened) const;

  uintptr_t bias_;
  Span span_{UINTPTR_MAX, 0};
  Span read_only_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint32_t* hash_ = nullptr;
  Span relocations_[2];
};

// Visits the modules that were loaded since the last call, once the loader has done with them. It
// waits for the loader's lock, so call it only where dlsym could be called.
void visit_new_modules(void (*visit)(const Module&));

}  // namespace epitaph::client
