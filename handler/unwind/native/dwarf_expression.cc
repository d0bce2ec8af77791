#include "handler/unwind/native/dwarf_expression.h"

#include <dwarf.h>

#include <vector>

namespace epitaph {
namespace {

using Value = std::optional<uint64_t>;

// The DWARF numbers beyond these are not those of Registers.
constexpr uint64_t kGeneralRegisters = 32;

Value binary(uint8_t atom, uint64_t left, uint64_t right) {
  const auto order = static_cast<int64_t>(left) <=> static_cast<int64_t>(right);
  switch (atom) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_eq:
      return std::is_eq(order);
    case DW_OP_ne:
      return std::is_neq(order);
    case DW_OP_lt:
      return std::is_lt(order);
    case DW_OP_le:
      return std::is_lteq(order);
    case DW_OP_gt:
      return std::is_gt(order);
    case DW_OP_ge:
      return std::is_gteq(order);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<uint64_t> evaluate(std::span<const Dwarf_Op> expression, const Registers& registers,
                                 Memory& memory, std::optional<uint64_t> cfa) {
  std::vector<uint64_t> stack;
  const auto pop = [&]() -> Value {
    if (stack.empty()) return std::nullopt;
    const uint64_t top = stack.back();
    stack.pop_back();
    return top;
  };
  const auto plus = [](Value value, uint64_t offset) { return value ? *value + offset : value; };
  const auto in_register = [&](uint64_t number) -> Value {
    constexpr uint64_t kRip = 16;
    if (registers.cpu() == Cpu::kX86_64 && number == kRip) return registers.pc().value();
    return number < kGeneralRegisters ? registers.get(number) : std::nullopt;
  };
  const auto result_of = [&](const Dwarf_Op& op) -> Value {
    const auto among = [&](int first, int last) { return first <= op.atom && op.atom <= last; };
    if (among(DW_OP_lit0, DW_OP_lit31)) return op.atom - DW_OP_lit0;
    if (among(DW_OP_const1u, DW_OP_consts)) return op.number;
    if (among(DW_OP_breg0, DW_OP_breg31))
      return plus(in_register(op.atom - DW_OP_breg0), op.number);
    if (op.atom == DW_OP_bregx) return plus(in_register(op.number), op.number2);
    if (op.atom == DW_OP_regx) return in_register(op.number);
    if (op.atom == DW_OP_call_frame_cfa) return cfa;
    const Value top = pop();
    if (!top || op.atom == DW_OP_stack_value) return top;
    if (op.atom == DW_OP_deref) return memory.read<uint64_t>(registers.cpu(), Address(*top));
    if (op.atom == DW_OP_plus_uconst) return *top + op.number;
    if (op.atom == DW_OP_dup) return stack.emplace_back(*top);
    const Value below = pop();
    return below ? binary(op.atom, *below, *top) : below;
  };
  for (const Dwarf_Op& op : expression) {
    if (op.atom == DW_OP_drop && pop()) continue;
    const Value result = result_of(op);
    if (!result) return std::nullopt;
    stack.push_back(*result);
  }
  return pop();
}

}  // namespace epitaph
