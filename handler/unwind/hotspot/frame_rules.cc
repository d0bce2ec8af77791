#include "handler/unwind/hotspot/frame_rules.h"

#include "handler/unwind/hotspot/scopes.h"

namespace epitaph::hotspot {
namespace {

constexpr uint64_t kLinkageSize = 2 * kWord;
// aarch64 may sign a return address in the bits above these.
constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;

}  // namespace

Link Link::of(const Registers& registers) {
  return {registers.pc(), registers.sp(),
          Address(registers.get(Registers::fp_number(registers.cpu())).value_or(0))};
}

Registers Link::registers(Cpu cpu) const {
  Registers registers(cpu, pc, sp);
  if (fp) registers.set(Registers::fp_number(cpu), fp.value());
  return registers;
}

Link FrameRules::anchor(Address anchor) const {
  const Layout& layout = vm_.layout;
  Link frame{.sp = vm_.peek.pointer(anchor + layout.anchor_sp)};
  if (!frame.sp) return frame;
  frame.pc = vm_.peek.pointer(anchor + layout.anchor_pc);
  if (layout.anchor_fp != kAbsent) frame.fp = vm_.peek.pointer(anchor + layout.anchor_fp);
  if (!frame.pc) frame.pc = above(frame.sp, frame.sp).pc;
  return frame;
}

Address FrameRules::frame_pointer(const Link& frame) const {
  return vm_.layout.cpu.back_chain ? stack_.pointer(frame.sp) : frame.fp;
}

// The frame whose callee ends at `base`.
Link FrameRules::above(Address base, Address sp) const {
  if (vm_.layout.cpu.back_chain) return {stack_.pointer(base + kLinkageSize), base, {}};
  return {Address(stack_.pointer(base - kWord).value() & kAddressBits), sp,
          stack_.pointer(base - kLinkageSize)};
}

Link FrameRules::caller(const Blob& blob, const Link& frame) const {
  if (vm_.layout.cpu.back_chain) return above(frame_pointer(frame), {});
  if (blob.kind == Blob::Kind::kInterpreter) {
    return above(frame.fp + kLinkageSize, stack_.pointer(frame.fp + vm_.layout.cpu.sender_sp_slot));
  }
  return above(frame.sp + blob.frame_size, frame.sp + blob.frame_size);
}

Address FrameRules::unextended_sp(const Blob& blob, const Link& frame) const {
  return vm_.layout.cpu.back_chain ? frame_pointer(frame) - blob.frame_size : frame.sp;
}

Link FrameRules::linked_caller(const Link& frame) const {
  if (vm_.layout.cpu.back_chain) return above(frame_pointer(frame), {});
  return above(frame.fp + kLinkageSize, frame.fp + kLinkageSize);
}

Registers FrameRules::entry_caller(const Link& frame) const {
  Registers registers = linked_caller(frame).registers(vm_.jvm.cpu);
  for (const auto& run : vm_.layout.cpu.entry_saves) {
    for (unsigned i = 0; i < run.count; ++i) {
      const auto value = stack_.load(frame_pointer(frame) + run.slot + i * run.stride);
      if (value) registers.set(run.first + i, *value);
    }
  }
  return registers;
}

Link FrameRules::entry_anchor(const Link& frame) const {
  const Address wrapper = stack_.pointer(frame_pointer(frame) + vm_.layout.cpu.call_wrapper_slot);
  return wrapper > frame.sp ? anchor(wrapper + vm_.layout.call_wrapper_anchor) : Link{};
}

std::optional<Activation> FrameRules::activation(const Link& frame, Address live_bcp) const {
  const CpuLayout& slots = vm_.layout.cpu;
  const Address fp = frame_pointer(frame);
  const Method* method = vm_.methods.find(stack_.pointer(fp + slots.method_slot));
  if (!method) return std::nullopt;
  if (method->native) return Activation{method, std::nullopt};

  const AddressRange code = method->bytecodes;
  if (code.contains(live_bcp)) return Activation{method, live_bcp - code.start};
  for (const int64_t slot : slots.bcp_slots) {
    // Where a branch that lies ahead leads is unknown, but it stays in the method.
    const auto future = stack_.load(fp + slot);
    const Address bcp = future ? Address(*future) : vm_.peek.pointer(fp + slot);
    if (code.contains(bcp)) return Activation{method, bcp - code.start};
    if (!vm_.layout.bcp_is_overloaded) continue;
    if (bcp.value() < code.size()) return Activation{method, bcp.value()};
    if (vm_.code.contains(bcp)) return Activation{method, std::nullopt};
  }
  return std::nullopt;
}

bool FrameRules::walkable_at(const Blob& blob, Address pc) const {
  if (blob.nmethod.is_deopt_handler(pc) || blob.nmethod.exception_handler.contains(pc)) return true;
  const auto record = record_from(vm_.peek, vm_.layout, blob, pc);
  return record && record->pc == pc;
}

}  // namespace epitaph::hotspot
