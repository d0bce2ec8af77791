#include "handler/unwind/native/rule.h"

#include <array>

namespace epitaph {

std::optional<Stop> Rule::apply(Memory& memory, Registers& registers) const {
  const Cpu cpu = registers.cpu();
  const auto base = registers.get(cfa_register);
  // ppc64 has the same address in its back chain.
  const auto chain = !base && is_ppc64(cpu) ? memory.read<uint64_t>(cpu, registers.sp()) : 0;
  if (!base && chain.value_or(0) == 0) {
    return Stop{WalkEnd::kNoUnwindInfo, "the frame's base register was lost"};
  }
  const Address cfa = base ? Address(*base) + cfa_offset : Address(*chain);

  // One register may be saved in another, so all are read before any is set.
  std::array<uint64_t, Registers::kCount + 1> values;
  uint64_t found = 0;
  for (size_t index = 0; index < saved.size(); ++index) {
    const Saved& one = saved[index];
    const auto value = one.source == Saved::kStack ? memory.read<uint64_t>(cpu, cfa + one.offset)
                                                   : registers.get(one.source);
    if (value) {
      values[index] = *value;
      found |= uint64_t{1} << index;
    } else if (one.number == Saved::kPc) {
      return one.source == Saved::kStack
                 ? Stop{WalkEnd::kUnreadableMemory, "the return address is in unreadable memory"}
                 : Stop{WalkEnd::kNoUnwindInfo, "the register with the return address was lost"};
    }
  }
  registers.keep_only(unchanged);
  registers.set(Registers::sp_number(cpu), cfa.value());
  for (size_t index = 0; index < saved.size(); ++index) {
    if (!(found >> index & 1)) continue;
    if (saved[index].number == Saved::kPc) {
      registers.set_pc(Address(values[index]));
    } else {
      registers.set(saved[index].number, values[index]);
    }
  }
  return std::nullopt;
}

}  // namespace epitaph
