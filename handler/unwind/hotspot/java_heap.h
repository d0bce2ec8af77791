#pragma once

#include <map>
#include <optional>
#include <string>

#include "handler/unwind/hotspot/methods.h"
#include "handler/unwind/hotspot/z_pointers.h"

namespace epitaph::hotspot {

// An instance field, named with the class that declares it. Each is a constant with one address.
struct Field {
  std::string_view holder;
  std::string_view name;
};

// Reads Java objects. A collector may be moving them, so every read checks the object's class and
// gives nothing when that does not have the field.
class JavaHeap {
 public:
  JavaHeap(Peek peek, const VmTables& tables, const Layout& layout, const Methods& methods);

  // The object that a reference in a VM structure refers to.
  Address root(Address slot) const;

  Address reference(Address object, const Field& field);
  std::optional<int32_t> integer(Address object, const Field& field);
  std::optional<int64_t> long_integer(Address object, const Field& field);

  // A static field that `klass` declares.
  Address static_reference(Address klass, std::string_view name) const;

  // A java.lang.String, as UTF-8.
  std::optional<std::string> text(Address string);

  Address class_of(Address object) const;
  std::optional<uint32_t> find_offset(Address klass, const Field& field) const;

 private:
  std::optional<Address> slot(Address object, const Field& field);
  std::optional<uint32_t> declared_offset(Address klass, std::string_view name) const;
  Address reference_at(Address slot) const;
  Address follow(uint64_t reference) const;

  struct Compression {
    bool on;
    Address base;
    unsigned shift;

    Address expand(uint32_t narrow) const {
      return narrow ? base + (uint64_t{narrow} << shift % 32) : Address();
    }
  };

  Peek peek_;
  const Layout& layout_;
  const Methods& methods_;
  Compression oops_;
  Compression classes_;
  bool compact_headers_;
  bool shenandoah_;
  std::optional<ZPointers> z_;
  std::map<std::pair<Address, const Field*>, std::optional<uint32_t>> offsets_;
};

}  // namespace epitaph::hotspot
