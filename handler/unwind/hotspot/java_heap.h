#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "handler/unwind/hotspot/methods.h"
#include "handler/unwind/hotspot/z_pointers.h"

namespace epitaph::hotspot {

// An instance field, named with the class that declares it, or with the start of that name and a
// '*'. Each is a constant with one address.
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

  // The same for one that a thread holds, and for one in the heap.
  Address on_stack(Address slot) const;
  Address reference_at(Address slot) const;
  // For a reference that is in the heap, but never compressed.
  Address follow(uint64_t reference) const;
  uint64_t reference_size() const { return oops_.on ? 4 : 8; }

  Address reference(Address object, const Field& field);
  std::optional<int32_t> integer(Address object, const Field& field);
  std::optional<int64_t> long_integer(Address object, const Field& field);
  std::optional<Address> slot(Address object, const Field& field);

  // A static field that `klass` declares.
  Address static_reference(Address klass, std::string_view name) const;
  std::optional<Address> static_slot(Address klass, std::string_view name) const;

  // Its java.lang.Class.
  Address mirror(Address klass) const;

  uint32_t length(Address array) const { return peek_.at<uint32_t>(array + length_offset()); }
  // Of an array of references.
  Address element(Address array, uint64_t index) const;
  // Of its header and its fields.
  uint64_t instance_size(Address object) const;

  // Says that the fields of these objects will be read soon.
  void prefetch(std::span<const Address> objects) const;

  // A java.lang.String, as UTF-8.
  std::optional<std::string> text(Address string);

  Address class_of(Address object) const;
  std::optional<uint32_t> find_offset(Address klass, const Field& field) const;

 private:
  uint64_t length_offset() const { return compact_headers_ ? 8 : classes_.on ? 12 : 16; }
  Address elements(Address array, uint64_t element_size) const;
  std::optional<uint32_t> declared_offset(Address klass, std::string_view name) const;

  struct Compression {
    bool on;
    Address base;
    unsigned shift;

    Address expand(uint32_t narrow) const {
      return narrow ? base + (uint64_t{narrow} << shift % 32) : Address();
    }
  };

  using FieldKey = std::pair<Address, const Field*>;
  struct FieldHash {
    size_t operator()(const FieldKey& key) const noexcept {
      return key.first.value() * 31 + reinterpret_cast<uintptr_t>(key.second);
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
  std::unordered_map<FieldKey, std::optional<uint32_t>, FieldHash> offsets_;
};

}  // namespace epitaph::hotspot
