#include "handler/unwind/native/libdw_rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <span>

#include "handler/symbols/elf_file.h"
#include "handler/unwind/native/dwarf_expression.h"

namespace epitaph {
namespace {

constexpr int kPpc64LinkColumn = 65;

using FrameState = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

FrameState state_at(Dwarf_CFI* table, uint64_t address) {
  Dwarf_Frame* state = nullptr;
  return {table && dwarf_cfi_addrframe(table, address, &state) == 0 ? state : nullptr, std::free};
}

struct Place {
  enum class Kind : uint8_t { kUndefined, kUnchanged, kSaved, kComputed };

  Kind kind;
  uint8_t source = Rule::Saved::kStack;
  int32_t offset = 0;
};

Place place_of(Dwarf_Frame* state, int column) {
  Dwarf_Op storage[3];
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(state, column, storage, &first, &count) != 0) {
    return {Place::Kind::kComputed};
  }
  const std::span ops(first, count);
  if (ops.empty()) return {first ? Place::Kind::kUndefined : Place::Kind::kUnchanged};
  if (ops.size() == 1 && ops[0].atom == DW_OP_regx && ops[0].number < Registers::kCount) {
    return {Place::Kind::kSaved, static_cast<uint8_t>(ops[0].number)};
  }
  if (ops[0].atom == DW_OP_call_frame_cfa &&
      (ops.size() == 1 || (ops.size() == 2 && ops[1].atom == DW_OP_plus_uconst))) {
    return {Place::Kind::kSaved, Rule::Saved::kStack,
            ops.size() == 1 ? 0 : static_cast<int32_t>(ops[1].number)};
  }
  return {Place::Kind::kComputed};
}

Rule rule_of(Cpu cpu, Dwarf_Frame* state) {
  const Arch& arch = arch_of(cpu);
  const int column = dwarf_frame_info(state, nullptr, nullptr, nullptr);
  Place pc = place_of(state, column);
  if (pc.kind == Place::Kind::kUndefined) return {Rule::Kind::kOutermost};
  if (pc.kind == Place::Kind::kUnchanged && arch.link) {
    pc = {Place::Kind::kSaved,
          static_cast<uint8_t>(column == kPpc64LinkColumn ? *arch.link : column)};
  }
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  if (pc.kind != Place::Kind::kSaved || dwarf_frame_cfa(state, &cfa, &count) != 0 || count != 1 ||
      cfa->atom != DW_OP_bregx || cfa->number >= Registers::kCount) {
    return {Rule::Kind::kEvaluated};
  }

  Rule rule{Rule::Kind::kOffsets, static_cast<uint8_t>(cfa->number),
            static_cast<int32_t>(cfa->number2)};
  rule.saved.push_back({Rule::Saved::kPc, pc.source, pc.offset});
  for (uint8_t number = 0; number < Registers::kCount; ++number) {
    if (!(arch.callee_saved >> number & 1) || number == Registers::sp_number(cpu)) continue;
    const Place place = place_of(state, number);
    if (place.kind == Place::Kind::kSaved) {
      rule.saved.push_back({number, place.source, place.offset});
    } else if (place.kind == Place::Kind::kComputed) {
      return {Rule::Kind::kEvaluated};
    } else {
      // libdw 0.188 takes x86-64's rbx, where nothing mentions it, for undefined.
      rule.unchanged |= uint64_t{1} << number;
    }
  }
  return rule;
}

// The caller's value in a column. `own` is the value that it has now.
std::optional<uint64_t> evaluate_column(Dwarf_Frame* state, int column, std::optional<uint64_t> own,
                                        const Registers& registers, Memory& memory, uint64_t cfa) {
  Dwarf_Op storage[3];
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(state, column, storage, &first, &count) != 0) return std::nullopt;
  if (count == 0) return own;
  const auto result = evaluate({first, count}, registers, memory, cfa);
  const uint8_t last = first[count - 1].atom;
  if (!result || last == DW_OP_stack_value || last == DW_OP_regx) return result;
  return memory.read<uint64_t>(registers.cpu(), Address(*result));
}

}  // namespace

struct LibdwRules::Tables {
  ElfFile& file;
  std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> eh_frame{dwarf_getcfi_elf(file.elf()),
                                                                dwarf_cfi_end};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, dwarf_end};

  Dwarf_CFI* debug_frame() {
    if (!dwarf && file.section(".debug_frame")) {
      dwarf.reset(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr));
    }
    return dwarf ? dwarf_getcfi(dwarf.get()) : nullptr;
  }

  FrameState find(uint64_t address) {
    FrameState state = state_at(eh_frame.get(), address);
    return state ? std::move(state) : state_at(debug_frame(), address);
  }
};

LibdwRules::LibdwRules(Cpu cpu, Modules& modules) : cpu_(cpu), modules_(modules) {}

LibdwRules::~LibdwRules() = default;

LibdwRules::Tables* LibdwRules::tables_of(const Module& module) {
  std::unique_ptr<Tables>& tables = tables_[&module];
  if (ElfFile* file = tables ? nullptr : modules_.file(module)) tables.reset(new Tables{*file});
  return tables.get();
}

Rule LibdwRules::find(const Module& module, Address address) {
  Tables* tables = tables_of(module);
  if (!tables) return {};
  const FrameState state = tables->find(address.value() - module.load_bias);
  return state ? rule_of(cpu_, state.get()) : Rule{};
}

bool LibdwRules::step(const Module& module, Address address, Memory& memory, Registers& registers) {
  const FrameState state = tables_of(module)->find(address.value() - module.load_bias);
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (!state || dwarf_frame_cfa(state.get(), &ops, &count) != 0) return false;
  const auto cfa = evaluate({ops, count}, registers, memory);
  if (!cfa) return false;

  const Arch& arch = arch_of(cpu_);
  const auto pc = evaluate_column(
      state.get(), dwarf_frame_info(state.get(), nullptr, nullptr, nullptr),
      arch.link ? registers.get(*arch.link) : std::nullopt, registers, memory, *cfa);
  if (!pc) return false;
  Registers caller(cpu_, Address(*pc), Address(*cfa));
  for (uint8_t number = 0; number < Registers::kCount; ++number) {
    if (!(arch.callee_saved >> number & 1) || number == Registers::sp_number(cpu_)) continue;
    const auto value =
        evaluate_column(state.get(), number, registers.get(number), registers, memory, *cfa);
    if (value) caller.set(number, *value);
  }
  registers = caller;
  return true;
}

}  // namespace epitaph
