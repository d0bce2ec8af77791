#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "handler/target/memory.h"
#include "handler/unwind/hotspot/instruction.h"

namespace epitaph::hotspot {

// Decodes code in the target, each instruction once.
class Decoder {
 public:
  Decoder(Cpu cpu, Memory& memory) : cpu_(cpu), memory_(memory) {}

  // Null when the bytes are unreadable or no instruction.
  const Instruction* at(Address pc);

 private:
  std::optional<Instruction> decode(Address pc) const;
  bool was_loaded(uint8_t number, Address pc) const;

  Cpu cpu_;
  Memory& memory_;
  std::unordered_map<Address, std::optional<Instruction>> known_;
};

std::optional<Instruction> decode_x86(Memory& memory, Address pc);
Instruction decode_aarch64(uint32_t code, Address pc);
Instruction decode_ppc64(uint32_t code, Address pc);

// Why this machine cannot decode x86-64 code. Empty when it can.
const std::string& x86_decoder_fault();

// `count` bits of a fixed-width instruction, from bit `low` up.
constexpr uint32_t bits_of(uint32_t code, unsigned low, unsigned count) {
  return code >> low & ((1U << count) - 1);
}
constexpr uint64_t signed_bits_of(uint32_t code, unsigned low, unsigned count) {
  const uint64_t sign = uint64_t{1} << (count - 1);
  return (bits_of(code, low, count) ^ sign) - sign;
}

}  // namespace epitaph::hotspot
