// What differs between CPUs, as data. All of it is compiled on every host.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "handler/target/memory.h"
#include "handler/target/registers.h"

namespace epitaph {

// Where one of the kernel's structures keeps the registers, in words.
struct RegisterLayout {
  std::span<const uint8_t> words;  // by the register's number in Registers
  uint8_t pc_word;
  uint8_t size;
};

// One instruction of the code that a signal handler returns to.
struct Trampoline {
  std::string_view code;    // all of it, in little-endian order
  uint8_t position;         // of the instruction in it
  uint32_t context_offset;  // from the stack pointer to the ucontext_t
};

struct Arch {
  const char* name;
  uint16_t elf_machine;
  std::span<const char* const> register_names;  // by the register's number in Registers
  const char* pc_name;
  RegisterLayout regset;        // NT_PRSTATUS
  RegisterLayout context;       // mcontext_t
  uint32_t context_offset;      // of those registers in a ucontext_t
  int32_t siginfo_offset;       // from the ucontext_t in a signal frame
  uint64_t callee_saved;        // a bit for each register
  std::optional<uint8_t> link;  // the register in which a call leaves its return address
  uint64_t code_mask;           // takes the signature off a return address
  uint8_t instruction_size;     // 0 when it varies
  uint16_t red_zone;            // bytes in use below the stack pointer
  std::span<const Trampoline> trampolines;
};

const Arch& arch_of(Cpu cpu);
std::optional<Cpu> cpu_named(std::string_view name);
std::optional<Cpu> cpu_of_elf(uint16_t machine, bool big_endian);

// Nothing when `bytes` are too few.
std::optional<Registers> decode_registers(Cpu cpu, const RegisterLayout& layout,
                                          std::span<const std::byte> bytes);

// The registers of the ucontext_t at `context`.
std::optional<Registers> read_context(Cpu cpu, Memory& memory, Address context);

// Where the siginfo_t is in the signal frame that holds `context`.
Address siginfo_of(Cpu cpu, Memory& memory, Address context);

// Null unless `pc` is in the code that a signal handler returns to.
const Trampoline* trampoline_at(Cpu cpu, Memory& memory, Address pc);

// Whether the instruction that ends at `pc` can be a call.
bool follows_call(Cpu cpu, Memory& memory, Address pc);

}  // namespace epitaph
