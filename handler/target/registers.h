#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "handler/target/address.h"
#include "handler/target/cpu.h"

namespace epitaph {

// One frame's integer registers, by DWARF number. Those that a walk lost are unknown.
class Registers {
 public:
  // ppc64's link and count registers, whose DWARF numbers are 65 and 66, follow the general ones.
  static constexpr unsigned kPpc64Link = 32;
  static constexpr unsigned kPpc64Counter = 33;
  static constexpr unsigned kCount = 34;

  static constexpr unsigned sp_number(Cpu cpu) {
    return cpu == Cpu::kX86_64 ? 7 : cpu == Cpu::kAarch64 ? 31 : 1;
  }
  static constexpr unsigned fp_number(Cpu cpu) {
    return cpu == Cpu::kX86_64 ? 6 : cpu == Cpu::kAarch64 ? 29 : 31;
  }

  Registers(Cpu cpu, Address pc, Address sp) : pc_(pc), cpu_(cpu) {
    set(sp_number(cpu), sp.value());
  }

  Cpu cpu() const { return cpu_; }
  Address pc() const { return pc_; }
  Address sp() const { return Address(values_[sp_number(cpu_)]); }
  void set_pc(Address pc) { pc_ = pc; }

  std::optional<uint64_t> get(unsigned number) const {
    if (number >= kCount || !(known_ >> number & 1)) return std::nullopt;
    return values_[number];
  }
  // `number` is below kCount.
  void set(unsigned number, uint64_t value) {
    values_[number] = value;
    known_ |= uint64_t{1} << number;
  }
  void forget(unsigned number) { known_ &= ~(uint64_t{1} << number); }
  // Forgets each register whose bit is clear in `mask`.
  void keep_only(uint64_t mask) { known_ &= mask; }

 private:
  std::array<uint64_t, kCount> values_{};
  uint64_t known_ = 0;
  Address pc_;
  Cpu cpu_;
};

}  // namespace epitaph
