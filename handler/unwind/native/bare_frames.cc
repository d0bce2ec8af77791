#include "handler/unwind/native/bare_frames.h"

#include <array>

#include "handler/symbols/function_symbols.h"

namespace epitaph {
namespace {

constexpr uint32_t kEndbr64 = 0xfa1e0ff3;
constexpr uint32_t kPushRbpMovRspRbp = 0xe5894855;
constexpr uint8_t kX86Return = 0xc3;
constexpr uint32_t kArmReturn = 0xd65f03c0;
constexpr uint32_t kPpcReturn = 0x4e800020;
constexpr uint64_t kMaxFrameBytes = 64 << 20;

}  // namespace

std::optional<Stop> BareFrames::step(Position& position) {
  const Registers& own = position.registers;
  const auto take = [&](const std::optional<Registers>& caller, FoundBy found_by) {
    if (!is_plausible(caller)) return false;
    position.registers = *caller;
    position.found_by = found_by;
    return true;
  };

  // A call through a bad pointer faults before the callee has done anything.
  if (position.interrupted && !is_code(own.pc())) {
    if (take(caller_of_leaf(own), FoundBy::kInstructions)) return std::nullopt;
    return Stop{WalkEnd::kBadFrame, "the pc is not in code, and no call led there"};
  }
  if (position.interrupted && follows_clone(own.pc())) {
    constexpr unsigned kRax = 0;
    if (own.get(kRax) == 0) return Stop{};  // the new thread, which has run nothing yet
    if (take(caller_of_leaf(own), FoundBy::kInstructions)) return std::nullopt;
  }
  const Prologue& prologue = prologue_of(own.pc() - !position.interrupted);
  if (position.interrupted &&
      (own.pc() == prologue.start || is_return(own.pc()) || is_in_plt(own.pc())) &&
      take(caller_of_leaf(own), FoundBy::kInstructions)) {
    return std::nullopt;
  }
  if (is_ppc64(cpu_)) {
    // The ABI has every function that calls keep the back chain, and ends it with a null.
    const auto caller = caller_by_back_chain(own);
    if (caller && !position.interrupted && (!caller->sp() || !caller->pc())) return Stop{};
    if (take(caller, position.interrupted ? FoundBy::kGuess : FoundBy::kFramePointer)) return {};
  } else if (prologue.frame_is_set && own.pc() >= prologue.frame_is_set) {
    if (take(caller_by_frame_pointer(own), FoundBy::kFramePointer)) return std::nullopt;
  } else if ((position.interrupted && take(caller_of_leaf(own), FoundBy::kGuess)) ||
             take(caller_by_frame_pointer(own), FoundBy::kGuess)) {
    return std::nullopt;
  }
  return Stop{WalkEnd::kNoUnwindInfo, "no call-frame information and no frame pointer"};
}

bool BareFrames::is_code(Address address) const {
  const Mapping* mapping = modules_.find_mapping(address);
  return mapping && mapping->executable;
}

const BareFrames::Prologue& BareFrames::prologue_of(Address address) {
  const auto [entry, added] = prologues_.try_emplace(address);
  const Module* module = added ? modules_.find(address) : nullptr;
  if (const ElfFile* file = module ? modules_.file(*module) : nullptr) {
    const uint64_t own = address.value() - module->load_bias;
    const FunctionSymbol function = find_functions(*file, *file, {&own, 1}).front();
    if (!function.name.empty()) {
      const Address start(function.start + module->load_bias);
      entry->second = {start, after_frame_setup(start)};
    }
  }
  return entry->second;
}

// Only x86-64's frame pointer tells where the caller's stack pointer is.
Address BareFrames::after_frame_setup(Address start) const {
  if (cpu_ != Cpu::kX86_64) return {};
  if (memory_.read<uint32_t>(cpu_, start) == kEndbr64) start += 4;
  return memory_.read<uint32_t>(cpu_, start) == kPushRbpMovRspRbp ? start + 4 : Address();
}

// glibc has no call-frame information here, since two threads come back from the one system call,
// until a test and two branches have told them apart.
bool BareFrames::follows_clone(Address pc) const {
  using Code = std::array<uint8_t, 7>;  // mov $NUMBER, %eax; syscall
  constexpr Code kClone = {0xb8, 0x38, 0, 0, 0, 0x0f, 0x05};
  constexpr Code kClone3 = {0xb8, 0xb3, 0x01, 0, 0, 0x0f, 0x05};
  constexpr uint32_t kTestAndBranch = 0x7cc08548;
  constexpr uint64_t kDistances[] = {0, 3, 5};
  return cpu_ == Cpu::kX86_64 && std::ranges::any_of(kDistances, [&](uint64_t distance) {
           const auto code = memory_.read<Code>(pc - distance - sizeof(Code));
           return (code == kClone || code == kClone3) &&
                  (distance == 0 || memory_.read<uint32_t>(pc - distance) == kTestAndBranch);
         });
}

// aarch64's linkers describe no PLT. An entry is adrp, ldr, add and a jump, all through x16 and
// x17. The first one, for lazy binding, has a push before those.
bool BareFrames::is_in_plt(Address pc) const {
  constexpr uint32_t kJump = 0xd61f0220;
  constexpr uint32_t kPush = 0xa9bf7bf0;
  constexpr uint32_t kAdrpMask = 0x9f00001f;
  constexpr uint32_t kAdrp = 0x90000010;
  const auto code = [&](Address at) { return memory_.read<uint32_t>(cpu_, at).value_or(0); };
  for (Address start = pc; cpu_ == Cpu::kAarch64 && pc - start < 16; start = start - 4) {
    if ((code(start) & kAdrpMask) == kAdrp) {
      return code(start + 12) == kJump && code(start - 4) != kPush;
    }
  }
  return false;
}

bool BareFrames::is_return(Address pc) const {
  if (cpu_ == Cpu::kX86_64) return memory_.read<uint8_t>(pc) == kX86Return;
  return memory_.read<uint32_t>(cpu_, pc) == (cpu_ == Cpu::kAarch64 ? kArmReturn : kPpcReturn);
}

std::optional<Registers> BareFrames::caller_of_leaf(const Registers& registers) const {
  const auto pc =
      arch_.link ? registers.get(*arch_.link) : memory_.read<uint64_t>(cpu_, registers.sp());
  if (!pc) return std::nullopt;
  Registers caller = registers;
  caller.keep_only(arch_.callee_saved);
  caller.set_pc(Address(*pc & arch_.code_mask));
  if (!arch_.link) caller.set(Registers::sp_number(cpu_), registers.sp().value() + 8);
  return caller;
}

std::optional<Registers> BareFrames::caller_by_frame_pointer(const Registers& registers) const {
  const Address frame(registers.get(Registers::fp_number(cpu_)).value_or(0));
  if (frame - registers.sp() > kMaxFrameBytes) return std::nullopt;
  const auto saved = memory_.read<uint64_t>(cpu_, frame);
  const auto pc = memory_.read<uint64_t>(cpu_, frame + 8);
  if (!saved || !pc) return std::nullopt;
  // On aarch64 the record may be anywhere in a frame. Compilers put the caller's at its bottom.
  const bool at_bottom = cpu_ == Cpu::kAarch64 && Address(*saved) - frame <= kMaxFrameBytes;
  Registers caller(cpu_, Address(*pc & arch_.code_mask), at_bottom ? Address(*saved) : frame + 16);
  caller.set(Registers::fp_number(cpu_), *saved);
  return caller;
}

std::optional<Registers> BareFrames::caller_by_back_chain(const Registers& registers) const {
  const auto sp = memory_.read<uint64_t>(cpu_, registers.sp());
  if (!sp) return std::nullopt;
  const auto pc = *sp ? memory_.read<uint64_t>(cpu_, Address(*sp) + 16) : uint64_t{0};
  if (!pc) return std::nullopt;
  return Registers(cpu_, Address(*pc), Address(*sp));
}

bool BareFrames::is_plausible(const std::optional<Registers>& caller) const {
  if (!caller || !is_code(caller->pc())) return false;
  // Generated code, such as HotSpot's interpreter, pushes return addresses of its own.
  return !modules_.find(caller->pc()) || follows_call(cpu_, memory_, caller->pc()) ||
         trampoline_at(cpu_, memory_, caller->pc());
}

}  // namespace epitaph
