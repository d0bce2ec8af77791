#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "handler/unwind/hotspot/decoder.h"

#pragma weak ZydisDecoderInit
#pragma weak ZydisDecoderDecodeFull
#pragma weak ZydisRegisterGetLargestEnclosing

namespace epitaph::hotspot {
namespace {

using Flow = Instruction::Flow;
using Op = Assignment::Op;
using Bytes = std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH>;

constexpr uint8_t kRbp = 6;
constexpr uint8_t kRsp = 7;

// Debian has Zydis only as a shared library. It is loaded on first use, so that the handler starts
// with nothing but libc. A static handler can load nothing, and has it linked in.
class Zydis {
 public:
  static const Zydis& get() {
    static const Zydis zydis;
    return zydis;
  }

  std::string fault;
  ZydisDecoder decoder{};
  decltype(&ZydisDecoderDecodeFull) decode = ZydisDecoderDecodeFull;
  decltype(&ZydisRegisterGetLargestEnclosing) enclosing = ZydisRegisterGetLargestEnclosing;

 private:
  Zydis() {
    void* const library = dlopen(EPITAPH_ZYDIS_SONAME, RTLD_NOW | RTLD_LOCAL);
    const auto find = [&]<typename Function>(const char* name, Function& function) {
      if (library != nullptr) function = reinterpret_cast<Function>(dlsym(library, name));
      return function != nullptr;
    };
    decltype(&ZydisDecoderInit) init = ZydisDecoderInit;
    if (!find("ZydisDecoderInit", init) || !find("ZydisDecoderDecodeFull", decode) ||
        !find("ZydisRegisterGetLargestEnclosing", enclosing) ||
        ZYAN_FAILED(init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64))) {
      fault = EPITAPH_ZYDIS_SONAME " cannot be loaded";
    }
  }
};

// Of the general register that `name` is, or is a part of.
uint8_t number_of(ZydisRegister name) {
  constexpr uint8_t kNumbers[] = {0, 2, 1, 3, kRsp, kRbp, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
  const size_t index =
      Zydis::get().enclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - size_t{ZYDIS_REGISTER_RAX};
  return index < std::size(kNumbers) ? kNumbers[index] : kNoRegister;
}

Operand operand_of(const ZydisDecodedOperand& operand, Address next) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    return Operand::number(operand.imm.value.u + (operand.imm.is_relative ? next.value() : 0));
  }
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(operand.reg.value) != kNoRegister) {
    return Operand::in(number_of(operand.reg.value));
  }
  const auto& memory = operand.mem;
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || memory.segment == ZYDIS_REGISTER_FS ||
      memory.segment == ZYDIS_REGISTER_GS) {
    return {};
  }
  return {
      .kind = memory.type == ZYDIS_MEMOP_TYPE_AGEN ? Operand::Kind::kValue : Operand::Kind::kMemory,
      .base = number_of(memory.base),
      .index = number_of(memory.index),
      .scale = std::max<uint64_t>(memory.scale, 1),
      .constant = memory.disp.value + (memory.base == ZYDIS_REGISTER_RIP ? next.value() : 0),
  };
}

Flow flow_of(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return Flow::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return Flow::kJump;
    case ZYDIS_MNEMONIC_RET:
      return Flow::kReturn;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
      return Flow::kTrap;
    default:
      return decoded.raw.imm[0].is_relative ? Flow::kBranch : Flow::kNext;
  }
}

// Of an instruction on 64 bits. Empty for one whose result is not followed.
std::vector<Assignment> assignments_of(ZydisMnemonic mnemonic, Operand first, Operand second) {
  const Operand sp = Operand::in(kRsp);
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
      return {{first, second}};
    case ZYDIS_MNEMONIC_ADD:
      return {{first, first, Op::kAdd, second}};
    case ZYDIS_MNEMONIC_SUB:
      return {{first, first, Op::kSubtract, second}};
    case ZYDIS_MNEMONIC_AND:
      return {{first, first, Op::kAnd, second}};
    case ZYDIS_MNEMONIC_XCHG:
      return {{first, second}, {second, first}};
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
      return {{sp, Operand::in(kRsp, -8)}, {Operand::at(kRsp, -8), first}};
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_RET:
      // A place on the stack is counted from where the pop leaves the stack pointer.
      if (first.is_memory() && first.base == kRsp) first.constant += 8;
      return {{sp, Operand::in(kRsp, 8)}, {first, Operand::at(kRsp)}};
    case ZYDIS_MNEMONIC_LEAVE:
      return {{sp, Operand::in(kRbp, 8)}, {Operand::in(kRbp), Operand::at(kRbp)}};
    default:
      return {};
  }
}

// HotSpot uses AVX-IFMA and SHA512, which are newer than Zydis 4.0. They write only vector
// registers, so vpshufb with the same operands has the same length and the same effect here.
void replace_newer_vector_opcode(Bytes& bytes) {
  constexpr uint8_t kOpcodes[] = {0xb4, 0xb5, 0xcb, 0xcc, 0xcd};
  const bool vex_0f38 = bytes[0] == 0xc4 && (bytes[1] & 0x1f) == 2;
  if (!vex_0f38 || std::ranges::count(kOpcodes, bytes[3]) == 0) return;
  bytes[2] = (bytes[2] & ~3) | 1;
  bytes[3] = 0;
}

}  // namespace

const std::string& x86_decoder_fault() { return Zydis::get().fault; }

std::optional<Instruction> decode_x86(Memory& memory, Address pc) {
  const Zydis& zydis = Zydis::get();
  auto bytes = memory.read<Bytes>(pc);
  if (!bytes || !zydis.fault.empty()) return std::nullopt;
  replace_newer_vector_opcode(*bytes);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (ZYAN_FAILED(zydis.decode(&zydis.decoder, bytes->data(), bytes->size(), &decoded, operands))) {
    return std::nullopt;
  }

  Instruction instruction{.next = pc + decoded.length,
                          .flow = flow_of(decoded),
                          .leaves_frame = decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE};
  const auto operand = [&](int index) {
    return index < decoded.operand_count_visible ? operand_of(operands[index], instruction.next)
                                                 : Operand{};
  };
  if (decoded.operand_width == 64) {
    instruction.assignments = assignments_of(decoded.mnemonic, operand(0), operand(1));
  }
  if (instruction.flow != Flow::kNext) {
    instruction.target = instruction.flow == Flow::kReturn ? Operand::at(kRsp) : operand(0);
  }
  if (!instruction.assignments.empty() || instruction.flow == Flow::kCall) return instruction;
  for (const ZydisDecodedOperand& one : std::span(operands, decoded.operand_count)) {
    if (one.type != ZYDIS_OPERAND_TYPE_REGISTER || !(one.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
      continue;
    if (const uint8_t number = number_of(one.reg.value); number != kNoRegister) {
      instruction.clobbered |= uint64_t{1} << number;
    }
  }
  return instruction;
}

}  // namespace epitaph::hotspot
