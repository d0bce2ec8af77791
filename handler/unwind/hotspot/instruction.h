// An instruction of any CPU, reduced to what it does to control flow and to 64-bit values.
#pragma once

#include <cstdint>
#include <vector>

#include "handler/target/address.h"

namespace epitaph::hotspot {

// Registers are numbered as in Registers.
constexpr uint8_t kNoRegister = 255;
constexpr uint64_t kAllBits = ~uint64_t{0};

// `base + index * scale + constant`, or the word at that address. Only the bits of `mask` count.
struct Operand {
  enum class Kind : uint8_t { kUnknown, kValue, kMemory };

  Kind kind = Kind::kUnknown;
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;
  uint64_t scale = 1;
  uint64_t constant = 0;
  uint64_t mask = kAllBits;

  static Operand number(uint64_t value) { return in(kNoRegister, value); }
  static Operand in(uint8_t base, uint64_t plus = 0) {
    return {.kind = Kind::kValue, .base = base, .constant = plus};
  }
  static Operand shifted(uint8_t index, unsigned bits) {
    return {.kind = Kind::kValue, .index = index, .scale = uint64_t{1} << bits};
  }
  static Operand at(uint8_t base, uint64_t offset = 0) { return in(base, offset).loaded(); }

  Operand loaded() const { return {Kind::kMemory, base, index, scale, constant, mask}; }
  Operand masked(uint64_t bits) const { return {kind, base, index, scale, constant, mask & bits}; }

  bool is_memory() const { return kind == Kind::kMemory; }
  bool is_number() const { return *this == number(constant); }
  bool operator==(const Operand&) const = default;
};

// `to = left op right`. `to` is a register or a word of memory, and its mask cuts the result.
struct Assignment {
  enum class Op : uint8_t { kAdd, kSubtract, kAnd, kOr };

  Operand to;
  Operand left;
  Op op = Op::kAdd;
  Operand right = Operand::number(0);

  bool sets(uint8_t number) const { return !to.is_memory() && to.base == number; }
};

struct Instruction {
  enum class Flow : uint8_t { kNext, kCall, kJump, kBranch, kReturn, kTrap };
  static constexpr size_t kMaxAssignments = 3;

  Address next;
  Flow flow = Flow::kNext;
  Operand target;
  bool target_is_loaded = false;  // from a table or a field, and not worked out by the code
  bool leaves_frame = false;      // takes down a frame such as the interpreter's
  // All of them, and the target, read the state before the instruction. Stores of anything but a
  // whole general register are left out, since no frame is linked by those.
  std::vector<Assignment> assignments;
  uint64_t clobbered = 0;  // a bit for each other register that it may write
};

}  // namespace epitaph::hotspot
