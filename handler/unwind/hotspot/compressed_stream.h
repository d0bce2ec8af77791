#pragma once

#include "handler/unwind/hotspot/peek.h"

namespace epitaph::hotspot {

// Reads HotSpot's variable-length integers (UNSIGNED5), in which it keeps line tables, scopes and
// fields. What cannot be read is zero.
class CompressedStream {
 public:
  // `bias` is what the JDK adds to every byte of a number.
  CompressedStream(Peek peek, Address start, uint8_t bias)
      : peek_(peek), next_(start), bias_(bias) {}

  uint8_t byte() {
    next_ += 1;
    return peek_.at<uint8_t>(next_ - 1);
  }

  uint32_t number() {
    // A byte among the highest 64 says that another follows.
    constexpr uint8_t kFirstContinued = 192;
    uint32_t sum = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
      const uint8_t part = byte();
      if (part < bias_) return 0;
      sum += static_cast<uint32_t>(part - bias_) << shift;
      if (part < kFirstContinued) break;
    }
    return sum;
  }

  // Wraps like the VM's own arithmetic.
  uint32_t signed_number() {
    const uint32_t value = number();
    return (value >> 1) ^ -(value & 1);
  }

 private:
  Peek peek_;
  Address next_;
  uint8_t bias_;
};

}  // namespace epitaph::hotspot
