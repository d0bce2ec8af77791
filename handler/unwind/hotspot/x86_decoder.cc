#include "handler/unwind/hotspot/x86_decoder.h"

#include <capstone/capstone.h>

#include <algorithm>
#include <array>

namespace epitaph::hotspot {
namespace {

using Op = Instruction::Op;
using Operand = Instruction::Operand;

constexpr size_t kLongestInstruction = 15;

// The names of each register and its parts, in DWARF's order.
constexpr std::array<x86_reg, 4> kRegisterNames[] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

uint8_t number_of(unsigned name) {
  for (size_t number = 0; number < std::size(kRegisterNames); ++number) {
    if (std::ranges::count(kRegisterNames[number], static_cast<x86_reg>(name))) return number;
  }
  return kNoRegister;
}

Operand operand_of(const cs_x86_op& operand, Address next) {
  if (operand.type == X86_OP_IMM) {
    return {.kind = Operand::Kind::kConstant, .constant = static_cast<uint64_t>(operand.imm)};
  }
  if (operand.type == X86_OP_REG && number_of(operand.reg) != kNoRegister) {
    return {.kind = Operand::Kind::kRegister, .base = number_of(operand.reg)};
  }
  if (operand.type != X86_OP_MEM || operand.mem.segment != X86_REG_INVALID) return {};
  return {
      .kind = Operand::Kind::kMemory,
      .base = number_of(operand.mem.base),
      .index = number_of(operand.mem.index),
      .scale = static_cast<uint8_t>(operand.mem.scale),
      .constant = operand.mem.disp + (operand.mem.base == X86_REG_RIP ? next.value() : 0),
  };
}

Op control_op(csh capstone, const cs_insn& decoded) {
  switch (decoded.id) {
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
      return Op::kPush;
    case X86_INS_POP:
    case X86_INS_POPFQ:
      return Op::kPop;
    case X86_INS_LEAVE:
      return Op::kLeave;
    case X86_INS_CALL:
      return Op::kCall;
    case X86_INS_JMP:
      return Op::kJump;
    case X86_INS_RET:
      return Op::kReturn;
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD2:
      return Op::kTrap;
    default:
      return cs_insn_group(capstone, &decoded, CS_GRP_JUMP) ? Op::kBranch : Op::kOther;
  }
}

Op value_op(unsigned id) {
  switch (id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
      return Op::kMove;
    case X86_INS_LEA:
      return Op::kLoadAddress;
    case X86_INS_ADD:
      return Op::kAdd;
    case X86_INS_SUB:
      return Op::kSubtract;
    case X86_INS_AND:
      return Op::kAnd;
    case X86_INS_XCHG:
      return Op::kExchange;
    default:
      return Op::kOther;
  }
}

uint16_t clobbered_by(csh capstone, const cs_insn& decoded) {
  // Capstone has TEST write its first operand in some encodings.
  if (decoded.id == X86_INS_TEST) return 0;
  cs_regs read;
  cs_regs written;
  uint8_t read_count = 0;
  uint8_t written_count = 0;
  cs_regs_access(capstone, &decoded, read, &read_count, written, &written_count);
  uint16_t bits = 0;
  for (const uint16_t name : std::span(written, written_count)) {
    if (const uint8_t number = number_of(name); number != kNoRegister) bits |= 1U << number;
  }
  return bits;
}

}  // namespace

X86Decoder::X86Decoder(Memory& memory) : memory_(memory) {
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone_) == CS_ERR_OK) {
    cs_option(capstone_, CS_OPT_DETAIL, CS_OPT_ON);
  }
}

X86Decoder::~X86Decoder() { cs_close(&capstone_); }

const Instruction* X86Decoder::at(Address pc) {
  auto [entry, added] = known_.try_emplace(pc);
  if (added) entry->second = decode(pc);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Instruction> X86Decoder::decode(Address pc) const {
  const auto bytes = memory_.read<std::array<uint8_t, kLongestInstruction>>(pc);
  cs_insn* decoded = nullptr;
  if (!bytes || cs_disasm(capstone_, bytes->data(), bytes->size(), pc.value(), 1, &decoded) != 1) {
    return std::nullopt;
  }
  const cs_x86& detail = decoded->detail->x86;
  Instruction instruction{.op = control_op(capstone_, *decoded), .next = pc + decoded->size};
  if (detail.op_count > 0) instruction.first = operand_of(detail.operands[0], instruction.next);
  if (detail.op_count > 1) instruction.second = operand_of(detail.operands[1], instruction.next);
  if (instruction.op == Op::kOther && detail.op_count == 2 && detail.operands[0].size == 8) {
    instruction.op = value_op(decoded->id);
  }
  if (instruction.op == Op::kOther) instruction.clobbered = clobbered_by(capstone_, *decoded);
  cs_free(decoded, 1);
  return instruction;
}

}  // namespace epitaph::hotspot
