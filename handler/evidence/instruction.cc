#include "handler/evidence/instruction.h"

#include <capstone/capstone.h>

#include <algorithm>
#include <initializer_list>
#include <span>

#include "schema/text/text.h"

namespace epitaph {
namespace {

using Operands = std::vector<MemoryOperand>;
using Use = MemoryOperand::Use;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// Capstone's own flags for reading and writing are wrong for many vector moves. In Intel's syntax
// the destination comes first.
bool x86_writes_first(std::string_view name, size_t operands) {
  name.remove_prefix(name.rfind(' ') + 1);  // a prefix, such as lock
  if (name.starts_with("cmpxchg")) return true;
  if (operands > 1) return name != "bt" && !starts_with_any(name, {"cmp", "test"});
  return starts_with_any(name, {"inc", "dec", "neg", "not", "pop", "set", "fst", "fist", "fnst",
                                "xsave", "fxsave", "stmxcsr", "sh", "sa", "ro"});
}

Operands x86_operands(csh decoder, const cs_insn& instruction) {
  const auto name = [&](x86_reg number) {
    return number == X86_REG_INVALID ? "" : cs_reg_name(decoder, number);
  };
  const cs_x86& detail = instruction.detail->x86;
  const bool jumps = instruction.id == X86_INS_CALL || instruction.id == X86_INS_JMP;
  Operands found;
  for (const cs_x86_op& operand : std::span(detail.operands, detail.op_count)) {
    if (jumps && operand.type == X86_OP_REG) found.push_back({Use::kJump, name(operand.reg)});
    if (operand.type != X86_OP_MEM || operand.mem.segment == X86_REG_FS ||
        operand.mem.segment == X86_REG_GS) {
      continue;
    }
    const bool writes =
        &operand == detail.operands && x86_writes_first(instruction.mnemonic, detail.op_count);
    // rip stands for the end of the instruction.
    const int64_t length = operand.mem.base == X86_REG_RIP ? instruction.size : 0;
    found.push_back({.use = writes ? Use::kWrite : Use::kRead,
                     .base = name(operand.mem.base),
                     .index = name(operand.mem.index),
                     .scale = static_cast<uint64_t>(operand.mem.scale),
                     .displacement = operand.mem.disp + length,
                     .size = operand.size});
  }
  return found;
}

std::string arm_register(csh decoder, arm64_reg number) {
  if (number == ARM64_REG_INVALID) return {};
  if (number == ARM64_REG_X29) return "x29";
  if (number == ARM64_REG_X30) return "x30";
  std::string name = cs_reg_name(decoder, number);
  if (name.starts_with('w')) name[0] = 'x';
  return name;
}

Operands arm_operands(csh decoder, const cs_insn& instruction) {
  using Index = MemoryOperand::Index;
  const cs_arm64& detail = instruction.detail->arm64;
  Operands found;
  for (const cs_arm64_op& operand : std::span(detail.operands, detail.op_count)) {
    if (operand.type != ARM64_OP_MEM) continue;
    found.push_back(
        {.use = starts_with_any(instruction.mnemonic, {"st"}) ? Use::kWrite : Use::kRead,
         .base = arm_register(decoder, operand.mem.base),
         .index = arm_register(decoder, operand.mem.index),
         .index_width = operand.ext == ARM64_EXT_UXTW   ? Index::kUnsigned32
                        : operand.ext == ARM64_EXT_SXTW ? Index::kSigned32
                                                        : Index::kWhole,
         .scale = uint64_t{1} << operand.shift.value % 8,
         .displacement = operand.mem.disp});
  }
  return found;
}

Operands ppc_operands(const cs_insn& instruction) {
  // As a base, r0 stands for zero.
  const auto name = [](unsigned number, bool is_base) {
    const unsigned general = number - PPC_REG_R0;
    return general > 31 || (is_base && general == 0) ? "" : "r" + std::to_string(general);
  };
  const std::string_view mnemonic = instruction.mnemonic;
  if (!starts_with_any(mnemonic, {"l", "st"})) return {};
  const Use use = mnemonic.starts_with("st") ? Use::kWrite : Use::kRead;
  const cs_ppc& detail = instruction.detail->ppc;
  const cs_ppc_op* operands = detail.operands;
  if (detail.op_count == 2 && operands[1].type == PPC_OP_MEM) {
    return {{.use = use,
             .base = name(operands[1].mem.base, true),
             .displacement = operands[1].mem.disp}};
  }
  if (detail.op_count == 3 && operands[1].type == PPC_OP_REG && operands[2].type == PPC_OP_REG) {
    return {{use, name(operands[1].reg, true), name(operands[2].reg, false)}};
  }
  return {};
}

}  // namespace

std::optional<Instruction> decode_instruction(Cpu cpu, std::string_view code, Address pc) {
  constexpr std::pair<cs_arch, unsigned> kModes[] = {
      {CS_ARCH_X86, CS_MODE_64},
      {CS_ARCH_ARM64, CS_MODE_ARM},
      {CS_ARCH_PPC, CS_MODE_64},
      {CS_ARCH_PPC, CS_MODE_64 | static_cast<unsigned>(CS_MODE_BIG_ENDIAN)}};
  const auto [arch, mode] = kModes[static_cast<size_t>(cpu)];
  csh decoder = 0;
  if (code.empty() || cs_open(arch, static_cast<cs_mode>(mode), &decoder) != CS_ERR_OK) return {};
  cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
  std::optional<Instruction> result;
  cs_insn* decoded = nullptr;
  if (cs_disasm(decoder, reinterpret_cast<const uint8_t*>(code.data()), code.size(), pc.value(), 1,
                &decoded) == 1) {
    result = {std::string(trimmed(std::string(decoded->mnemonic) + ' ' + decoded->op_str)),
              arch == CS_ARCH_X86     ? x86_operands(decoder, *decoded)
              : arch == CS_ARCH_ARM64 ? arm_operands(decoder, *decoded)
                                      : ppc_operands(*decoded)};
    cs_free(decoded, 1);
  }
  cs_close(&decoder);
  return result;
}

}  // namespace epitaph
