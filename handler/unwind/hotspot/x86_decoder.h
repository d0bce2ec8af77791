#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>

#include "handler/target/memory.h"

namespace epitaph::hotspot {

// DWARF's numbers.
enum X86Register : uint8_t {
  kRdx = 1,
  kRbp = 6,
  kRsp = 7,
  kR13 = 13,
  kR15 = 15,
  kNoRegister = 255
};

// An instruction, reduced to what it does to control flow and to 64-bit values.
struct Instruction {
  enum class Op : uint8_t {
    kOther,
    kMove,
    kLoadAddress,
    kAdd,
    kSubtract,
    kAnd,
    kExchange,
    kPush,
    kPop,
    kLeave,
    kCall,
    kJump,
    kBranch,
    kReturn,
    kTrap,
  };
  struct Operand {
    enum class Kind : uint8_t { kUnknown, kRegister, kConstant, kMemory };
    Kind kind = Kind::kUnknown;
    uint8_t base = kNoRegister;  // or the register itself
    uint8_t index = kNoRegister;
    uint8_t scale = 1;
    uint64_t constant = 0;  // or the displacement
  };

  Op op = Op::kOther;
  Operand first;  // the destination, where there are two
  Operand second;
  uint16_t clobbered = 0;  // of kOther: a bit for each register that it may write
  Address next;
};

// Decodes x86-64 code in the target, each instruction once.
class X86Decoder {
 public:
  explicit X86Decoder(Memory& memory);
  X86Decoder(const X86Decoder&) = delete;
  ~X86Decoder();

  // Null when the bytes are unreadable or no instruction.
  const Instruction* at(Address pc);

 private:
  std::optional<Instruction> decode(Address pc) const;

  Memory& memory_;
  size_t capstone_ = 0;
  std::unordered_map<Address, std::optional<Instruction>> known_;
};

}  // namespace epitaph::hotspot
