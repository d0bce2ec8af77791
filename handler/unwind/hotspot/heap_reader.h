#pragma once

#include <cstring>
#include <vector>

#include "handler/target/memory.h"

namespace epitaph::hotspot {

// Reads a heap through one small buffer, past the page cache, and keeps account of the work. What
// cannot be read is zero.
class HeapReader {
 public:
  // Work is counted in bytes, and a system call takes about as long as copying this many.
  static constexpr uint64_t kFetchCost = 4096;
  static constexpr uint64_t kBufferSize = uint64_t{64} * 1024;

  explicit HeapReader(Memory& memory) : memory_(memory), buffer_(kBufferSize) {}

  template <typename T>
  T at(Address address) {
    if (!holds(address, sizeof(T))) [[unlikely]] {
      refill(address);
    }
    T value;
    std::memcpy(&value, &buffer_[address - start_], sizeof value);
    return value;
  }

  // Says what will be read next.
  void expect(AddressRange range);

  // Leaves the buffer as it is.
  void read_aside(Address address, std::span<std::byte> out);

  uint64_t cost() const { return cost_; }

 private:
  bool holds(Address address, uint64_t bytes) const {
    return address - start_ < size_ && size_ - (address - start_) >= bytes;
  }
  void refill(Address address);
  void load(Address address, uint64_t size);

  Memory& memory_;
  std::vector<std::byte> buffer_;
  Address start_;
  uint64_t size_ = 0;
  uint64_t run_ = 0;  // bytes read in a row
  uint64_t cost_ = 0;
};

}  // namespace epitaph::hotspot
