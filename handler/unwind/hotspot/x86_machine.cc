#include "handler/unwind/hotspot/x86_machine.h"

#include <bit>
#include <functional>

namespace epitaph::hotspot {
namespace {

using Op = Instruction::Op;
using Kind = Instruction::Operand::Kind;
using Value = X86Machine::Value;

// rax, rdx, rcx, rsi, rdi and r8 to r11.
constexpr uint16_t kCallerSaved = 0b1111'0011'0111;

template <typename Operation>
Value combine(Value left, Value right, Operation operation) {
  return left && right ? Value(operation(*left, *right)) : std::nullopt;
}

}  // namespace

void X86Machine::run(const Instruction& instruction) {
  const auto& [op, first, second, clobbered, next] = instruction;
  registers.set_pc(next);
  switch (op) {
    case Op::kMove:
      return assign(first, value_of(second));
    case Op::kLoadAddress:
      return assign(first, address_of(second));
    case Op::kAdd:
      return assign(first, combine(value_of(first), value_of(second), std::plus()));
    case Op::kSubtract:
      // Stack space of a size that varies is given back by a saved pointer, so any size will do.
      if (first.kind == Kind::kRegister && first.base == kRsp && !value_of(second)) return;
      return assign(first, combine(value_of(first), value_of(second), std::minus()));
    case Op::kAnd:
      return assign(first, combine(value_of(first), value_of(second), std::bit_and()));
    case Op::kExchange: {
      const Value old = value_of(first);
      assign(first, value_of(second));
      return assign(second, old);
    }
    case Op::kPush:
      return push(value_of(first));
    case Op::kPop:
      popped_rdx |= first.kind == Kind::kRegister && first.base == kRdx;
      return assign(first, pop());
    case Op::kLeave:
      set(kRsp, registers.get(kRbp));
      return set(kRbp, pop());
    case Op::kCall:
      return forget(kCallerSaved);
    default:
      return forget(clobbered);
  }
}

Value X86Machine::value_of(const Instruction::Operand& operand) const {
  if (operand.kind == Kind::kRegister) return registers.get(operand.base);
  if (operand.kind == Kind::kConstant) return operand.constant;
  const Value address = address_of(operand);
  return address ? memory_->load(Address(*address)) : std::nullopt;
}

Value X86Machine::address_of(const Instruction::Operand& operand) const {
  if (operand.kind != Kind::kMemory) return std::nullopt;
  const auto part = [&](uint8_t number) {
    return number == kNoRegister ? 0 : registers.get(number);
  };
  return combine(part(operand.base), part(operand.index), [&](uint64_t base, uint64_t index) {
    return base + index * operand.scale + operand.constant;
  });
}

void X86Machine::assign(const Instruction::Operand& operand, Value value) {
  if (operand.kind == Kind::kRegister) {
    set(operand.base, value);
  } else if (const Value address = address_of(operand)) {
    memory_->store(Address(*address), value);
  }
}

void X86Machine::push(Value value) {
  set(kRsp, combine(registers.get(kRsp), 8, std::minus()));
  assign({.kind = Kind::kMemory, .base = kRsp}, value);
}

Value X86Machine::pop() {
  const Value value = value_of({.kind = Kind::kMemory, .base = kRsp});
  set(kRsp, combine(registers.get(kRsp), 8, std::plus()));
  return value;
}

void X86Machine::set(unsigned number, Value value) {
  if (value) {
    registers.set(number, *value);
  } else {
    registers.forget(number);
  }
}

void X86Machine::forget(uint16_t register_bits) {
  for (unsigned bits = register_bits; bits != 0; bits &= bits - 1) {
    registers.forget(std::countr_zero(bits));
  }
}

}  // namespace epitaph::hotspot
