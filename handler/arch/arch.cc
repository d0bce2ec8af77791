#include "handler/arch/arch.h"

#include <elf.h>

#include <array>

namespace epitaph {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t bits(unsigned first, unsigned last) {
  return (uint64_t{2} << last) - (uint64_t{1} << first);
}

constexpr const char* kX86Names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                     "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
constexpr uint8_t kX86Regset[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};
constexpr uint8_t kX86Context[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7};
// mov $SYS_rt_sigreturn, %rax (or %eax); syscall
constexpr auto kX86Return = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv;
constexpr auto kX86ShortReturn = "\xb8\x0f\0\0\0\x0f\x05"sv;
constexpr Trampoline kX86Trampolines[] = {
    {kX86Return, 0, 0}, {kX86Return, 7, 0}, {kX86ShortReturn, 0, 0}, {kX86ShortReturn, 5, 0}};

constexpr Arch kX86{.name = "x86_64",
                    .elf_machine = EM_X86_64,
                    .register_names = kX86Names,
                    .pc_name = "rip",
                    .regset = {kX86Regset, 16, 27},
                    .context = {kX86Context, 16, 17},
                    .context_offset = 40,
                    .siginfo_offset = 304,
                    .callee_saved = bits(3, 3) | bits(6, 7) | bits(12, 15),
                    .link = std::nullopt,
                    .code_mask = ~uint64_t{0},
                    .instruction_size = 0,
                    .red_zone = 128,
                    .trampolines = kX86Trampolines};

// aarch64 and ppc64 store their general registers in order. ppc64's link and count registers
// are words 36 and 35.
constexpr uint8_t kInOrder[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 36, 35};

constexpr const char* kArmNames[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                     "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                     "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                     "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
// mov x8, #SYS_rt_sigreturn; svc #0
constexpr auto kArmReturn = "\x68\x11\x80\xd2\x01\0\0\xd4"sv;
constexpr Trampoline kArmTrampolines[] = {{kArmReturn, 0, 128}, {kArmReturn, 4, 128}};
constexpr RegisterLayout kArmLayout{std::span(kInOrder).first(32), 32, 34};

constexpr Arch kArm{.name = "aarch64",
                    .elf_machine = EM_AARCH64,
                    .register_names = kArmNames,
                    .pc_name = "pc",
                    .regset = kArmLayout,
                    .context = kArmLayout,
                    .context_offset = 184,
                    .siginfo_offset = -128,
                    .callee_saved = bits(19, 29) | bits(31, 31),
                    .link = 30,
                    .code_mask = bits(0, 47),
                    .instruction_size = 4,
                    .red_zone = 0,
                    .trampolines = kArmTrampolines};

constexpr const char* kPpcNames[] = {"r0",  "r1",  "r2",  "r3",  "r4",  "r5",  "r6",  "r7",  "r8",
                                     "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "r16", "r17",
                                     "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26",
                                     "r27", "r28", "r29", "r30", "r31", "lr",  "ctr"};
// addi r1, r1, 128; li r0, SYS_rt_sigreturn; sc. qemu-user has its own frame and lacks the first.
constexpr auto kPpcReturn = "\x80\0\x21\x38\xac\0\0\x38\x02\0\0\x44"sv;
constexpr Trampoline kPpcTrampolines[] = {{kPpcReturn, 0, 128},
                                          {kPpcReturn, 4, 0},
                                          {kPpcReturn, 8, 0},
                                          {kPpcReturn.substr(4), 0, 144},
                                          {kPpcReturn.substr(4), 4, 144}};

constexpr Arch ppc(const char* name) {
  return {.name = name,
          .elf_machine = EM_PPC64,
          .register_names = kPpcNames,
          .pc_name = "nip",
          .regset = {kInOrder, 32, 44},
          .context = {kInOrder, 32, 44},
          .context_offset = 232,
          .siginfo_offset = 1752,
          .callee_saved = bits(1, 1) | bits(13, 31),
          .link = Registers::kPpc64Link,
          .code_mask = ~uint64_t{0},
          .instruction_size = 4,
          .red_zone = 288,
          .trampolines = kPpcTrampolines};
}

constexpr Arch kArches[] = {kX86, kArm, ppc("ppc64le"), ppc("ppc64")};

// The length of an x86 `call *OPERAND`, from its ModRM and SIB bytes.
size_t indirect_call_length(uint8_t modrm, uint8_t sib) {
  const unsigned mode = modrm >> 6;
  if (mode == 3) return 2;
  const bool has_sib = (modrm & 7) == 4;
  const bool absolute = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
  return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

bool follows_x86_call(Memory& memory, Address pc) {
  std::array<uint8_t, 8> code{};  // seven bytes before pc, and one that stands for a missing SIB
  if (!memory.read_bytes(pc - 7, std::as_writable_bytes(std::span(code).first(7)))) return false;
  if (code[2] == 0xe8) return true;
  for (size_t at = 0; at < 6; ++at) {
    if (code[at] == 0xff && (code[at + 1] & 0x38) == 0x10 &&
        indirect_call_length(code[at + 1], code[at + 2]) == 7 - at) {
      return true;
    }
  }
  return false;
}

}  // namespace

const Arch& arch_of(Cpu cpu) { return kArches[static_cast<size_t>(cpu)]; }

std::optional<Cpu> cpu_named(std::string_view name) {
  for (const Cpu cpu : kCpus) {
    if (arch_of(cpu).name == name) return cpu;
  }
  return std::nullopt;
}

std::optional<Cpu> cpu_of_elf(uint16_t machine, bool big_endian) {
  for (const Cpu cpu : kCpus) {
    if (arch_of(cpu).elf_machine == machine && big_endian == (cpu == Cpu::kPpc64)) return cpu;
  }
  return std::nullopt;
}

std::optional<Registers> decode_registers(Cpu cpu, const RegisterLayout& layout,
                                          std::span<const std::byte> bytes) {
  if (bytes.size() < layout.size * sizeof(uint64_t)) return std::nullopt;
  const auto word = [&](size_t index) { return number_at<uint64_t>(cpu, bytes, index * 8); };
  Registers registers(cpu, Address(word(layout.pc_word)), Address());
  for (unsigned number = 0; number < layout.words.size(); ++number) {
    registers.set(number, word(layout.words[number]));
  }
  return registers;
}

std::optional<Registers> read_context(Cpu cpu, Memory& memory, Address context) {
  const Arch& arch = arch_of(cpu);
  std::array<uint64_t, 48> words;
  const auto bytes = std::as_writable_bytes(std::span(words).first(arch.context.size));
  if (!memory.read_bytes(context + arch.context_offset, bytes)) return std::nullopt;
  return decode_registers(cpu, arch.context, bytes);
}

Address siginfo_of(Cpu cpu, Memory& memory, Address context) {
  // A ppc64 kernel with transactional memory puts it further on, right after a pointer to it and
  // one to the context.
  constexpr uint64_t kMaxDistance = 8192;
  for (Address at = context + 8; is_ppc64(cpu) && at - context < kMaxDistance; at += 8) {
    if (memory.read<uint64_t>(cpu, at) == context.value() &&
        memory.read<uint64_t>(cpu, at - 8) == at.value() + 8) {
      return at + 8;
    }
  }
  return context + arch_of(cpu).siginfo_offset;
}

const Trampoline* trampoline_at(Cpu cpu, Memory& memory, Address pc) {
  for (const Trampoline& trampoline : arch_of(cpu).trampolines) {
    std::array<char, 12> buffer;
    const auto code = std::span(buffer).first(trampoline.code.size());
    if (!memory.read_bytes(pc - trampoline.position, std::as_writable_bytes(code))) continue;
    for (size_t at = 0; cpu == Cpu::kPpc64 && at < code.size(); at += 4) {
      std::ranges::reverse(code.subspan(at, 4));
    }
    if (std::ranges::equal(code, trampoline.code)) return &trampoline;
  }
  return nullptr;
}

bool follows_call(Cpu cpu, Memory& memory, Address pc) {
  if (cpu == Cpu::kX86_64) return follows_x86_call(memory, pc);
  const uint32_t code = memory.read<uint32_t>(cpu, pc - 4).value_or(0);
  if (cpu == Cpu::kAarch64) {
    return code >> 26 == 0x25 || (code & 0xfefff000) == 0xd63f0000;  // bl; blr and its signed forms
  }
  return (code & 1) && (code >> 26 == 18 || code >> 26 == 19);  // bl; bctrl and blrl
}

}  // namespace epitaph
