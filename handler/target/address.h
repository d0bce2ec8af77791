#pragma once

#include <compare>
#include <cstdint>
#include <functional>

namespace epitaph {

// An address in the target, which means nothing in this process. Arithmetic wraps.
class Address {
 public:
  constexpr Address() = default;
  constexpr explicit Address(uint64_t value) : value_(value) {}

  constexpr uint64_t value() const { return value_; }
  constexpr explicit operator bool() const { return value_ != 0; }
  constexpr auto operator<=>(const Address&) const = default;

  constexpr Address operator+(uint64_t bytes) const { return Address(value_ + bytes); }
  constexpr Address operator-(uint64_t bytes) const { return Address(value_ - bytes); }
  constexpr uint64_t operator-(Address other) const { return value_ - other.value_; }
  constexpr Address& operator+=(uint64_t bytes) { return *this = *this + bytes; }

 private:
  uint64_t value_ = 0;
};

// From `start` up to, but without, `end`.
struct AddressRange {
  Address start;
  Address end;

  constexpr bool contains(Address address) const { return start <= address && address < end; }
  constexpr uint64_t size() const { return end - start; }
};

}  // namespace epitaph

template <>
struct std::hash<epitaph::Address> {
  size_t operator()(epitaph::Address address) const noexcept { return address.value(); }
};
