// One machine instruction of any of our CPUs, and the memory that it names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "handler/target/address.h"
#include "handler/target/cpu.h"

namespace epitaph {

// The address is base + index * scale + displacement. Registers have the names that a report gives
// them, or are empty.
struct MemoryOperand {
  enum class Use : uint8_t { kRead, kWrite, kJump };
  enum class Index : uint8_t { kWhole, kUnsigned32, kSigned32 };

  Use use = Use::kRead;
  std::string base;
  std::string index;
  Index index_width = Index::kWhole;
  uint64_t scale = 1;
  int64_t displacement = 0;
  uint32_t size = 0;  // zero when unknown
};

struct Instruction {
  std::string text;  // "mov eax, dword ptr [rdi + 8]"
  // Without those that the general registers do not determine, such as a thread-local variable.
  std::vector<MemoryOperand> operands;
};

inline constexpr size_t kLongestInstruction = 15;

// The first instruction of `code`, which may be any bytes.
std::optional<Instruction> decode_instruction(Cpu cpu, std::string_view code, Address pc);

}  // namespace epitaph
