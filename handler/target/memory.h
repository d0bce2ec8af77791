#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "handler/target/address.h"
#include "handler/target/cpu.h"

namespace epitaph {

// The target's memory, read-only. Any read may fail, and any value may be garbage.
// Belongs to one thread.
class Memory {
 public:
  virtual ~Memory() = default;

  // Reads a prefix of `out` and returns its size: 0 only when `address` is unreadable.
  virtual size_t read_some(Address address, std::span<std::byte> out) = 0;

  // Says that these ranges will be read soon, so that they can be fetched in bulk.
  virtual void prefetch(std::span<const AddressRange> /*ranges*/) {}

  // Drops what has been read: the target has run since, or it is not needed again.
  virtual void forget() {}

  struct Fetch {
    Address address;
    std::span<std::byte> out;
    size_t done = 0;
  };
  // Fills as much of the start of each as can be read, from the target as it is now, and keeps no
  // copy. For data that is large, or that changes.
  virtual void fetch(std::span<Fetch> fetches);

  bool read_bytes(Address address, std::span<std::byte> out);

  // In the host's byte order.
  template <typename T>
  std::optional<T> read(Address address) {
    T value;
    if (!read_bytes(address, std::as_writable_bytes(std::span(&value, 1)))) return std::nullopt;
    return value;
  }

  // A number in the byte order of `cpu`.
  template <std::integral T>
  std::optional<T> read(Cpu cpu, Address address) {
    const auto value = read<T>(address);
    if (!value) return std::nullopt;
    return to_host(cpu, *value);
  }

  // The bytes before the first NUL, or the first `limit` of them.
  std::optional<std::string> read_string(Address address, size_t limit);
};

}  // namespace epitaph
