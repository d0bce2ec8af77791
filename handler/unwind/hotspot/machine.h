#pragma once

#include "handler/target/registers.h"
#include "handler/unwind/hotspot/future_memory.h"
#include "handler/unwind/hotspot/instruction.h"

namespace epitaph::hotspot {

// Runs instructions on a copy of a thread's registers, following the values that it can and
// forgetting the rest. It has no flags, and leaves control flow to its owner.
class Machine {
 public:
  using Value = std::optional<uint64_t>;

  Machine(const Registers& start, FutureMemory& memory) : registers(start), memory_(&memory) {}

  // A call counts as one that has returned.
  void run(const Instruction& instruction);

  Value value_of(const Operand& operand) const;
  Value result_of(const Assignment& assignment) const;
  Value sp() const { return registers.get(sp_number()); }
  void set_sp(Value value) { set(sp_number(), value); }

  // What a call does with its return address, and a return with the one that it finds.
  void put_return_address(Address pc);
  Address take_return_address();

  // Whether an instruction that was run here took the register off the stack.
  bool has_popped(uint8_t number) const { return popped_ >> number & 1; }

  Registers registers;

 private:
  uint8_t sp_number() const { return Registers::sp_number(registers.cpu()); }
  Value sum_of(const Operand& operand) const;
  void set(unsigned number, Value value);

  FutureMemory* memory_;
  uint64_t popped_ = 0;
};

}  // namespace epitaph::hotspot
