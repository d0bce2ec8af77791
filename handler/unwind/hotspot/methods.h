#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "handler/unwind/hotspot/layout.h"

namespace epitaph::hotspot {

struct Method {
  std::string function;  // "com.acme.Cart.total"
  std::string signature;
  std::string file;
  AddressRange bytecodes;
  bool native = false;
  bool hidden = false;
  bool has_lines = false;
};

// "a/b/C$$Lambda+0x1f" is "a.b.C$$Lambda/0x1f" to Java.
std::string external_name(std::string name);

// Reads methods and their names from the VM's metadata, each one once.
class Methods {
 public:
  Methods(Peek peek, const Layout& layout) : peek_(peek), layout_(layout) {}

  // Null unless `method` points at something that is a method in every way that can be checked.
  const Method* find(Address method);

  // Zero when unknown.
  uint32_t line(const Method& method, int32_t bci) const;

  // The address of a method that `klass` declares.
  Address declared(Address klass, std::string_view name) const;

  // In the VM's form: "java/lang/Thread".
  std::string class_name(Address klass) const;

  std::string pool_symbol(Address pool, uint32_t index) const;
  std::string symbol(Address symbol) const;

 private:
  std::optional<Method> read(Address method) const;

  Peek peek_;
  const Layout& layout_;
  std::unordered_map<Address, std::optional<Method>> known_;
};

}  // namespace epitaph::hotspot
