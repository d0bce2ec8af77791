#pragma once

#include <map>
#include <optional>
#include <string>

#include "handler/unwind/hotspot/layout.h"

namespace epitaph::hotspot {

// Names the pieces of the blobs that hold many. The VM makes those once, as it starts.
class StubNames {
 public:
  StubNames(Peek peek, const Layout& layout, Modules& modules, const Module& libjvm)
      : peek_(peek), layout_(layout), modules_(modules), libjvm_(libjvm) {}

  // What the interpreter's code at `pc` is for: a bytecode's name, or "return entry points".
  std::string codelet(Address pc);

  // "jlong_disjoint_arraycopy", or nothing. The VM's list of these routines is not exported, so
  // this needs libjvm's symbol table.
  std::string routine(Address pc);

 private:
  struct Piece {
    Address start;
    Address name;  // of the pointer to it
  };
  using Pieces = std::map<Address, Piece>;  // by their ends

  std::string name_in(const Pieces& pieces, Address pc) const;

  Peek peek_;
  const Layout& layout_;
  Modules& modules_;
  const Module& libjvm_;
  std::optional<Pieces> codelets_;
  std::optional<Pieces> routines_;
};

}  // namespace epitaph::hotspot
