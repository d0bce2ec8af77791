#include "handler/unwind/hotspot/decoder.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

using Flow = Instruction::Flow;

constexpr uint64_t kFixedWidth = 4;
constexpr int kMaxLookBack = 48;

}  // namespace

const Instruction* Decoder::at(Address pc) {
  auto [entry, added] = known_.try_emplace(pc);
  std::optional<Instruction>& instruction = entry->second;
  if (added) instruction = decode(pc);
  if (!instruction) return nullptr;
  if (added && instruction->flow == Flow::kJump && !instruction->target.is_number()) {
    instruction->target_is_loaded = cpu_ == Cpu::kX86_64 ? instruction->target.is_memory()
                                                         : was_loaded(instruction->target.base, pc);
  }
  return &*instruction;
}

std::optional<Instruction> Decoder::decode(Address pc) const {
  if (cpu_ == Cpu::kX86_64) return decode_x86(memory_, pc);
  const auto code = memory_.read<uint32_t>(cpu_, pc);
  if (!code || pc.value() % kFixedWidth != 0) return std::nullopt;
  return cpu_ == Cpu::kAarch64 ? decode_aarch64(*code, pc) : decode_ppc64(*code, pc);
}

// These CPUs jump only to a register, so the instructions before the jump say what is in it.
bool Decoder::was_loaded(uint8_t number, Address pc) const {
  for (int back = 1; back <= kMaxLookBack; ++back) {
    const auto earlier = decode(pc - back * kFixedWidth);
    if (!earlier || earlier->flow == Flow::kCall || earlier->clobbered >> number & 1) break;
    const auto write = std::ranges::find_if(
        earlier->assignments, [&](const Assignment& one) { return one.sets(number); });
    if (write == earlier->assignments.end()) continue;
    if (write->left.is_memory()) return true;
    number = write->left.base;
    const bool copies = write->left == Operand::in(number) && write->right == Operand::number(0);
    if (!copies || number == kNoRegister) break;
  }
  return false;
}

}  // namespace epitaph::hotspot
