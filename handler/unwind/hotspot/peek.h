#pragma once

#include "handler/target/memory.h"

namespace epitaph::hotspot {

// Follows pointers through VM structures. What cannot be read is zero, and so is whatever is read
// through a null pointer, so a chain of reads needs one check, at its end.
class Peek {
 public:
  explicit Peek(Memory& memory) : memory_(&memory) {}

  template <typename T>
  T at(Address address) const {
    constexpr Address kLowestMapped(4096);
    return address < kLowestMapped ? T{} : memory_->read<T>(address).value_or(T{});
  }
  Address pointer(Address address) const { return Address(at<uint64_t>(address)); }

  // The C string that the pointer at `address` points to.
  std::string text(Address address, size_t limit = 256) const {
    const Address start = pointer(address);
    return start ? memory_->read_string(start, limit).value_or("") : "";
  }

  Memory& memory() const { return *memory_; }

 private:
  Memory* memory_;
};

constexpr uint64_t kWord = 8;

}  // namespace epitaph::hotspot
