#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>

namespace epitaph {

// Names the functions of one DWARF file as the demangler would. Those with internal linkage have no
// mangled name, and get their scopes but no parameters.
class DwarfNames {
 public:
  // `die` is a function or an inlined call.
  std::string of(Dwarf_Die die) { return name(die, 0); }

 private:
  std::string name(Dwarf_Die die, int depth);
  std::string scopes_of(Dwarf_Die declaration, int depth);

  std::unordered_map<const void*, std::string> scopes_;  // by declaration
};

}  // namespace epitaph
