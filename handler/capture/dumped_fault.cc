#include "handler/capture/dumped_fault.h"

#include <array>
#include <csignal>

#include "handler/arch/arch.h"
#include "handler/unwind/native/native_stepper.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMaxHandlerFrames = 512;
constexpr size_t kMaxMessageBytes = 2048;
constexpr int32_t kHighestCode = 16;

// Without SA_SIGINFO the kernel leaves the siginfo unwritten, so it has to look right.
std::optional<SignalInfo> fault_in_frame(Target& target, Address context) {
  std::array<std::byte, SignalInfo::kSize> bytes;
  if (!target.memory().read_bytes(siginfo_of(target.cpu(), target.memory(), context), bytes)) {
    return std::nullopt;
  }
  const SignalInfo info = SignalInfo::decode(target.cpu(), bytes);
  const bool is_fault = info.number == SIGSEGV || info.number == SIGBUS || info.number == SIGILL ||
                        info.number == SIGFPE || info.number == SIGTRAP || info.number == SIGABRT;
  const bool has_code =
      info.was_sent() || info.code == SI_KERNEL || (info.code > 0 && info.code <= kHighestCode);
  const bool has_errno = number_at<int32_t>(target.cpu(), bytes, sizeof(int32_t)) != 0;
  return is_fault && has_code && !has_errno ? std::optional(info) : std::nullopt;
}

}  // namespace

Fault original_fault(Target& target, Modules& modules, const Thread& thread, const Fault& last) {
  if (!thread.registers || !last.signal) return last;
  const auto stepper = make_native_stepper(target.cpu(), target.memory(), modules);
  Fault first = last;
  Position position{*thread.registers};
  std::vector<WalkedFrame> frames;
  while (frames.size() < kMaxHandlerFrames) {
    const Address pc = position.registers.pc();
    const Address sp = position.registers.sp();
    const Trampoline* trampoline = trampoline_at(target.cpu(), target.memory(), pc);
    if ((!trampoline && !modules.find(pc)) || stepper->step(position, frames) ||
        position.found_by == FoundBy::kGuess) {
      break;
    }
    const auto info =
        trampoline ? fault_in_frame(target, sp + trampoline->context_offset) : std::nullopt;
    // A new fault inside a handler is a crash of its own, and keeps its place at the top.
    if (info && (last.signal->code <= 0 || last.signal->number == info->number)) {
      first = {last.tid, info, position.registers};
    }
  }
  return first;
}

std::string abort_message(Target& target, const Modules& modules) {
  const Module* libc = modules.find_named("libc.so.6");
  const auto variable = libc ? modules.find_export(*libc, "__abort_msg") : std::nullopt;
  const auto block = variable ? target.memory().read<uint64_t>(target.cpu(), *variable) : 0;
  if (block.value_or(0) == 0) return {};
  // The text follows the block's size.
  const auto text = target.memory().read_string(Address(*block) + 4, kMaxMessageBytes);
  return std::string(trimmed(text.value_or("")));
}

}  // namespace epitaph
