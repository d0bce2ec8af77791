#pragma once

#include "handler/target/registers.h"
#include "handler/unwind/hotspot/future_memory.h"
#include "handler/unwind/hotspot/x86_decoder.h"

namespace epitaph::hotspot {

// Runs instructions on a copy of a thread's registers, following the values that it can and
// forgetting the rest. It has no flags, and leaves control flow to its owner.
class X86Machine {
 public:
  using Value = std::optional<uint64_t>;

  X86Machine(const Registers& start, FutureMemory& memory) : registers(start), memory_(&memory) {}

  // A call counts as one that has returned.
  void run(const Instruction& instruction);

  Value value_of(const Instruction::Operand& operand) const;
  void push(Value value);
  Value pop();

  Registers registers;
  bool popped_rdx = false;

 private:
  Value address_of(const Instruction::Operand& operand) const;
  void assign(const Instruction::Operand& operand, Value value);
  void set(unsigned number, Value value);
  void forget(uint16_t register_bits);

  FutureMemory* memory_;
};

}  // namespace epitaph::hotspot
