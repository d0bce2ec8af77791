// Finds symbols without dlsym, which the client stands in front of, and which takes a lock and
// allocates when it fails.
#pragma once

#include <link.h>
#include <stdint.h>

namespace epitaph::client {

// An import that was linked against libc also binds to a version that is not the default, as all of
// those in libc_malloc_debug.so are.
enum class Versions { kDefault, kAny };

// The dynamic section of a module that the loader has mapped.
class Exports {
 public:
  Exports(uintptr_t bias, const ElfW(Dyn) * dynamic);
  explicit Exports(const link_map& module) : Exports(module.l_addr, module.l_ld) {}

  // The address of a symbol that it defines, or null.
  void* find(const char* name, Versions wanted = Versions::kDefault) const;

  // 0 for a tag that it lacks.
  uintptr_t value_of(ElfW(Sxword) tag) const;
  template <typename T>
  const T* table(ElfW(Sxword) tag) const {
    // glibc adds the bias in place; musl and the vDSO do not. gVisor's vDSO is linked at a
    // negative address.
    const uintptr_t address = value_of(tag);
    const bool has_bias = static_cast<intptr_t>(address) >= static_cast<intptr_t>(bias_);
    return reinterpret_cast<const T*>(address == 0 || has_bias ? address : address + bias_);
  }

 private:
  uintptr_t bias_;
  const ElfW(Dyn) * dynamic_;
};

// The loader's list of modules, in the order of its search. Null in a static program. Those up to
// libc are never unloaded, so a walk that ends there needs no lock.
const link_map* first_module();
// The one that this code is in.
const link_map* own_module();

// The first definition in `module` or after it.
void* find_from(const link_map* module, const char* name, Versions versions = Versions::kDefault);

}  // namespace epitaph::client
