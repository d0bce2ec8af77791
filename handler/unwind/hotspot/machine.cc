#include "handler/unwind/hotspot/machine.h"

#include <algorithm>
#include <array>

#include "handler/arch/arch.h"
#include "handler/unwind/hotspot/peek.h"

namespace epitaph::hotspot {

void Machine::run(const Instruction& instruction) {
  registers.set_pc(instruction.next);
  const auto& assignments = instruction.assignments;
  std::array<Value, Instruction::kMaxAssignments> values;
  std::array<Value, Instruction::kMaxAssignments> places;
  for (size_t i = 0; i < assignments.size(); ++i) {
    values[i] = result_of(assignments[i]);
    if (assignments[i].to.is_memory()) places[i] = sum_of(assignments[i].to);
  }
  const bool moves_sp =
      std::ranges::any_of(assignments, [&](const auto& one) { return one.sets(sp_number()); });
  for (size_t i = 0; i < assignments.size(); ++i) {
    const auto& [to, left, op, right] = assignments[i];
    if (places[i]) memory_->store(Address(*places[i]), values[i]);
    if (to.kind != Operand::Kind::kValue || to.base == kNoRegister) continue;
    set(to.base, values[i]);
    if (moves_sp && left.is_memory() && left.base == sp_number()) popped_ |= uint64_t{1} << to.base;
  }
  registers.keep_only(instruction.flow == Instruction::Flow::kCall
                          ? arch_of(registers.cpu()).callee_saved
                          : ~instruction.clobbered);
}

Machine::Value Machine::result_of(const Assignment& assignment) const {
  using Op = Assignment::Op;
  const Value left = value_of(assignment.left);
  const Value right = value_of(assignment.right);
  const Op op = assignment.op;
  // Stack space of a size that varies is given back by a saved pointer, so any size will do.
  if (!right && op == Op::kSubtract && assignment.sets(sp_number())) return left;
  if (!left || !right) return std::nullopt;
  return assignment.to.mask & (op == Op::kAdd        ? *left + *right
                               : op == Op::kSubtract ? *left - *right
                               : op == Op::kAnd      ? *left & *right
                                                     : *left | *right);
}

Machine::Value Machine::value_of(const Operand& operand) const {
  Value value = sum_of(operand);
  if (value && operand.is_memory()) value = memory_->load(Address(*value));
  if (value) *value &= operand.mask;
  return value;
}

Machine::Value Machine::sum_of(const Operand& operand) const {
  const auto part = [&](uint8_t number) {
    return number == kNoRegister ? 0 : registers.get(number);
  };
  const Value base = part(operand.base);
  const Value index = part(operand.index);
  if (operand.kind == Operand::Kind::kUnknown || !base || !index) return std::nullopt;
  return *base + *index * operand.scale + operand.constant;
}

void Machine::put_return_address(Address pc) {
  if (const auto link = arch_of(registers.cpu()).link) return set(*link, pc.value());
  set_sp(value_of(Operand::in(sp_number(), -kWord)));
  if (const Value top = sp()) memory_->store(Address(*top), pc.value());
}

Address Machine::take_return_address() {
  const Arch& arch = arch_of(registers.cpu());
  const Value pc = value_of(arch.link ? Operand::in(*arch.link) : Operand::at(sp_number()));
  if (!arch.link) set_sp(value_of(Operand::in(sp_number(), kWord)));
  return Address(pc.value_or(0) & arch.code_mask);
}

void Machine::set(unsigned number, Value value) {
  if (value) {
    registers.set(number, *value);
  } else {
    registers.forget(number);
  }
}

}  // namespace epitaph::hotspot
