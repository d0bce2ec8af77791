#include "handler/capture/go_fault.h"

#include <array>
#include <csignal>

#include "handler/symbols/elf_file.h"
#include "handler/unwind/native/native_stepper.h"

namespace epitaph {
namespace {

constexpr unsigned kGoroutineRegister = 14;
constexpr size_t kGoroutineWords = 64;
constexpr size_t kMaxPanicFrames = 64;
constexpr uint64_t kHighestCode = 16;

// The fields of runtime.g that describe its last signal. Where they start differs by version.
struct SignalFields {
  uint32_t number;
  uint32_t padding;
  uint64_t write_buffer[3];
  uint64_t code;
  uint64_t address;
  uint64_t pc;
};

std::optional<SignalFields> last_fault(Memory& memory, const Modules& modules, Address goroutine) {
  for (size_t word = 0; word < kGoroutineWords; ++word) {
    const auto fields = memory.read<SignalFields>(goroutine + word * sizeof(uint64_t));
    if (!fields) break;
    const bool is_fault =
        fields->number == SIGSEGV || fields->number == SIGBUS || fields->number == SIGFPE;
    const bool has_code = fields->code - 1 < kHighestCode || fields->code == SI_KERNEL;
    if (is_fault && has_code && modules.find(Address(fields->pc))) return fields;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Fault> fault_under_go_panic(Target& target, Modules& modules, const Thread& thread) {
  if (target.cpu() != Cpu::kX86_64 || !thread.registers) return std::nullopt;
  // Go raises its signals without the C library.
  const Module* module = modules.find(thread.registers->pc());
  if (!module || module->file_name().starts_with("libc.so")) return std::nullopt;
  const ElfFile* file = modules.file(*module);
  if (!file || !file->section(".note.go.buildid")) return std::nullopt;
  Memory& memory = target.memory();
  const auto fault =
      last_fault(memory, modules, Address(thread.registers->get(kGoroutineRegister).value_or(0)));
  if (!fault) return std::nullopt;

  // A fault that was recovered from is no longer on the stack.
  const auto stepper = make_native_stepper(target.cpu(), memory, modules);
  Position position{*thread.registers};
  std::vector<WalkedFrame> frames;
  while (frames.size() < kMaxPanicFrames && !stepper->step(position, frames)) {
    if (position.registers.pc() != Address(fault->pc)) continue;
    // The panic code has saved the frame pointer under its return address, and no other register.
    Registers registers(target.cpu(), position.registers.pc(), position.registers.sp());
    if (const auto saved = memory.read<uint64_t>(registers.sp() - 2 * sizeof(uint64_t))) {
      registers.set(Registers::fp_number(target.cpu()), *saved);
    }
    const SignalInfo signal{static_cast<int32_t>(fault->number), static_cast<int32_t>(fault->code),
                            Address(fault->address)};
    return Fault{thread.tid, signal, registers};
  }
  return std::nullopt;
}

}  // namespace epitaph
