#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "handler/unwind/hotspot/peek.h"

namespace epitaph {
class Modules;
struct Module;
}  // namespace epitaph

namespace epitaph::hotspot {

// Stands for what this JVM does not export. Added to an address, it gives an unreadable one, and so
// does a sum of several. The highest byte would not do, since aarch64 ignores it.
constexpr uint64_t kAbsent = uint64_t{1} << 52;

// What a JVM exports about its own structures, by name:
//   "Type::field"   a field's offset, or a static field's address
//   "sizeof Type"   a type's size
//   "Scope::name"   a constant
//   "-XX:Name"      a flag's address
class VmTables {
 public:
  // Empty when libjvm has no tables.
  static VmTables read(Peek peek, Modules& modules, const Module& libjvm);

  // `names` are alternatives, separated by '|'. Gives the first that exists, or kAbsent.
  uint64_t operator[](std::string_view names) const;

 private:
  void read_flags(Peek peek);

  std::unordered_map<std::string, uint64_t> values_;
};

}  // namespace epitaph::hotspot
