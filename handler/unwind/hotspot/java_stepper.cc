#include "handler/unwind/hotspot/java_stepper.h"

#include <algorithm>
#include <utility>

#include "handler/symbols/modules.h"
#include "handler/unwind/hotspot/continuations.h"

namespace epitaph::hotspot {
namespace {

using Kind = Blob::Kind;

constexpr int32_t kMaxUnpackedFrames = 512;
constexpr uint64_t kMaxScan = uint64_t{8} << 20;

constexpr Stop kNoCode{WalkEnd::kVmData, "the JVM's code cache has no code at this address"};
constexpr Stop kNoMethod{WalkEnd::kVmData, "a Java frame does not hold a valid method"};
constexpr Stop kNoCaller{WalkEnd::kBadFrame, "a Java frame does not lead to a valid caller"};
constexpr Stop kNoWayOut{WalkEnd::kNoUnwindInfo,
                         "generated code does not show where its caller is"};
constexpr Stop kCodeGone{WalkEnd::kVmData, "the JVM has discarded its caller's code since"};
constexpr Stop kFramesOnHeap{WalkEnd::kVmData,
                             "the virtual thread's other frames were on the heap"};
constexpr Stop kNoCarrier{WalkEnd::kVmData, "the carrier of a virtual thread cannot be found"};

}  // namespace

void JavaStepper::begin_thread(int32_t tid) { begin(vm_.threads.find(tid)); }

void JavaStepper::begin_past_stack() {
  begin(Address());
  in_past_ = true;
}

void JavaStepper::begin(Address thread) {
  const Layout& layout = vm_.layout;
  stack_.clear();
  thread_ = thread;
  thread_stack_ = vm_.threads.stack(thread_);
  anchor_ = rules_.anchor(thread_ + layout.thread_anchor);
  at_call_ = guessing_ = yielding_ = unpacked_ = in_past_ = false;
}

std::optional<Stop> JavaStepper::step(Position& position, Frames& frames) {
  const Address pc = position.registers.pc();
  const Blob* blob = vm_.code.find(pc);
  if (in_past_ && pc != vm_.call_stub_return) return step_in_past(blob, position, frames);
  if (!blob) {
    if (position.interrupted) java_.add_stub(nullptr, position.frame(), frames);
    return kNoCode;
  }
  if (pc == vm_.call_stub_return) return step_out_of_java(*blob, position, frames);

  const bool at_call = std::exchange(at_call_, false) || adopt_anchor(position, *blob);
  if (blob->code.contains(anchor_.pc)) anchor_ = {};  // or a failure here would show it twice
  if (position.found_by == FoundBy::kGuess) guessing_ = true;
  if (blob->kind == Kind::kContinuation) {
    return step_out_of_continuation(*blob, is_return_barrier(vm_, pc), position, frames);
  }
  if (is_yield(*blob)) {
    yielding_ = true;
    if (!at_call) return step_out_of_continuation(*blob, false, position, frames);
  }
  if (blob->kind == Kind::kDeoptimization && !std::exchange(unpacked_, true)) {
    if (const Address saved = vm_.peek.pointer(thread_ + vm_.layout.thread_unpacking)) {
      return step_over_unpacking(*blob, saved, position, frames);
    }
  }
  if (add_walkable(*blob, position, at_call, frames)) {
    return move_to_caller(rules_.caller(*blob, Link::of(position.registers)), FoundBy::kVmData,
                          position);
  }
  if (at_call && blob->kind == Kind::kInterpreter) return kNoMethod;
  if (!look_ahead_) look_ahead_.emplace(vm_, rules_, stack_);
  // On aarch64 C1 has a stub return to another place than the one after the jump to it.
  const bool returns_anywhere = at_call && vm_.jvm.cpu == Cpu::kAarch64 && blob->nmethod.scopes;
  if (!position.interrupted && !returns_anywhere && !look_ahead_->is_return_address(pc)) {
    return kNoCaller;
  }
  return step_anywhere(*blob, position, frames);
}

std::optional<Stop> JavaStepper::step_in_past(const Blob* blob, Position& position,
                                              Frames& frames) {
  if (!blob) return kCodeGone;
  if (blob->kind == Kind::kContinuation) return kFramesOnHeap;
  if (position.interrupted) return kNoWayOut;
  const bool called_java = std::exchange(at_call_, false);
  if (!called_java) adopt_anchor(position, *blob);
  // Of the code without scopes, only the entry of a continuation calls Java code.
  if (called_java && blob->kind != Kind::kInterpreter && !blob->nmethod.scopes) {
    const Method* method = vm_.methods.find(blob->nmethod.method);
    if (!method || method->function != "jdk.internal.vm.Continuation.enterSpecial")
      return kCodeGone;
  }
  if (!add_walkable(*blob, position, true, frames)) return kCodeGone;
  return move_to_caller(rules_.caller(*blob, Link::of(position.registers)), FoundBy::kVmData,
                        position);
}

// Native code knows its caller's pc, but only the VM knows where that caller's frame starts.
bool JavaStepper::adopt_anchor(Position& position, const Blob& blob) {
  Link frame = Link::of(position.registers);
  if (position.interrupted || !blob.code.contains(anchor_.pc) || anchor_.sp < frame.sp)
    return false;
  frame.sp = anchor_.sp;
  if (anchor_.fp) frame.fp = anchor_.fp;
  position.registers = frame.registers(vm_.jvm.cpu);
  if (position.found_by == FoundBy::kGuess) position.found_by = FoundBy::kVmData;
  guessing_ = false;
  return true;
}

// Lists the frame if it is walkable as it stands.
bool JavaStepper::add_walkable(const Blob& blob, const Position& position, bool at_call,
                               Frames& frames) {
  const Link frame = Link::of(position.registers);
  if (blob.kind == Kind::kInterpreter) {
    const auto activation = at_call ? rules_.activation(frame) : std::nullopt;
    if (activation) java_.add_interpreted(*activation, position.frame(), frames);
    return activation.has_value();
  }
  if (blob.nmethod.scopes) {
    return java_.add_compiled(blob, rules_.unextended_sp(blob, frame), position.frame(), frames) ||
           (blob.nmethod.exception_handler.contains(frame.pc) &&
            java_.add_compiled_roughly(blob, false, position.frame(), frames));
  }
  return at_call && blob.frame_size != 0 && add_code(blob, false, position, frames);
}

// Lists a frame by its code alone. False when that names a corrupt method.
bool JavaStepper::add_code(const Blob& blob, bool in_body, const Position& position,
                           Frames& frames) {
  const AddressRange own_code{blob.nmethod.verified_entry, blob.nmethod.stubs};
  if (own_code.contains(position.registers.pc())) {
    return java_.add_compiled_roughly(blob, in_body, position.frame(), frames);
  }
  java_.add_stub(&blob, position.frame(), frames);
  return true;
}

std::optional<Stop> JavaStepper::step_anywhere(const Blob& blob, Position& position,
                                               Frames& frames) {
  const CpuLayout& cpu = vm_.layout.cpu;
  Registers start = position.registers;
  if (!start.get(cpu.thread_register)) start.set(cpu.thread_register, thread_.value());
  const auto outlook = look_ahead_->from(start, blob);
  if (!outlook) return step_by_guess(blob, position, frames);

  const Link there = Link::of(outlook->registers);
  const bool walkable = outlook->kind == Outlook::Kind::kWalkable;
  const Link caller = walkable ? rules_.caller(*outlook->blob, there) : there;
  if (walkable && outlook->blob->kind == Kind::kInterpreter) {
    const Address live_bcp(start.get(cpu.bcp_register).value_or(0));
    const auto activation = rules_.activation(there, live_bcp);
    java_.add_interpreted(*activation, position.frame(), frames);
  } else if (outlook->replacement) {
    java_.add_compiled_roughly(*outlook->replacement, false, position.frame(), frames);
  } else if (!add_code(blob, caller.sp == start.sp() + blob.frame_size, position, frames)) {
    return kNoMethod;
  }
  if (walkable) return move_to_caller(caller, FoundBy::kInstructions, position);

  position = {outlook->registers, guessing_ ? FoundBy::kGuess : FoundBy::kInstructions,
              outlook->kind == Outlook::Kind::kResumes};
  at_call_ = look_ahead_->is_return_entry(there.pc) && !position.interrupted;
  return std::nullopt;
}

// Takes the frame to be fully built, which it is for all but a few instructions.
std::optional<Stop> JavaStepper::step_by_guess(const Blob& blob, Position& position,
                                               Frames& frames) {
  const Link frame = Link::of(position.registers);
  guessing_ = true;
  const auto activation = blob.kind == Kind::kInterpreter ? rules_.activation(frame) : std::nullopt;
  if (activation) {
    position.found_by = FoundBy::kGuess;
    java_.add_interpreted(*activation, position.frame(), frames);
  } else if (!add_code(blob, true, position, frames)) {
    return kNoMethod;
  }
  const Link caller =
      activation || blob.frame_size != 0 ? rules_.caller(blob, frame) : rules_.linked_caller(frame);
  const Blob* calling = vm_.code.find(caller.pc);
  if (!calling || caller.sp <= frame.sp) return kNoWayOut;
  return move_to_caller(caller, FoundBy::kGuess, position);
}

std::optional<Stop> JavaStepper::move_to_caller(const Link& caller, FoundBy found_by,
                                                Position& position) {
  // Only the call stub, which is generated too, calls Java code.
  if (!owns(caller.pc) || (thread_ && !thread_stack_.contains(caller.sp))) return kNoCaller;
  position = {caller.registers(vm_.jvm.cpu), guessing_ ? FoundBy::kGuess : found_by, false};
  at_call_ = true;
  anchor_ = {};
  return std::nullopt;
}

std::optional<Stop> JavaStepper::step_out_of_java(const Blob& blob, Position& position,
                                                  Frames& frames) {
  java_.add_stub(&blob, position.frame(), frames);
  const Link frame = Link::of(position.registers);
  const Registers caller = rules_.entry_caller(frame);
  at_call_ = false;
  if (!vm_.jvm.libjvm.range.contains(caller.pc())) return kNoCaller;
  anchor_ = rules_.entry_anchor(frame);
  // A wrong guess could not have led through a whole entry frame back into libjvm.
  guessing_ = false;
  position = {caller, FoundBy::kVmData, false};
  return std::nullopt;
}

bool JavaStepper::is_yield(const Blob& blob) {
  if (blob.kind != Kind::kNmethod || blob.nmethod.scopes) return false;
  const Method* method = vm_.methods.find(blob.nmethod.method);
  return method && method->function == "jdk.internal.vm.Continuation.doYield";
}

std::optional<Stop> JavaStepper::step_out_of_continuation(const Blob& blob, bool at_barrier,
                                                          Position& position, Frames& frames) {
  if (!at_barrier) add_code(blob, false, position, frames);
  const bool whole =
      at_barrier && !yielding_ && add_heap_frames(vm_, rules_, java_, thread_, frames);
  const auto entry = continuation_entry(vm_, thread_, blob);
  if (!entry || move_to_caller(*entry, FoundBy::kVmData, position)) return kNoCarrier;
  if (!whole) position.gap = "a virtual thread's frames are moving to or from the heap";
  return std::nullopt;
}

// The VM is replacing a compiled frame by interpreted ones, which hold garbage until it is done.
// Meanwhile it keeps the frame's methods, and its caller, in a structure of their own.
std::optional<Stop> JavaStepper::step_over_unpacking(const Blob& blob, Address saved,
                                                     Position& position, Frames& frames) {
  const Layout& layout = vm_.layout;
  const Peek peek = vm_.peek;
  java_.add_stub(&blob, position.frame(), frames);
  std::vector<Scope> scopes;
  const int32_t count = std::min(peek.at<int32_t>(saved + layout.unpack_count), kMaxUnpackedFrames);
  for (int32_t i = 0; i < count; ++i) {
    const Address element = saved + layout.unpack_elements + i * layout.unpack_element_size;
    scopes.push_back({peek.pointer(element + layout.unpack_method),
                      std::max(peek.at<int32_t>(element + layout.unpack_bci), 0)});
  }
  // A saved frame starts with sp and pc.
  const WalkedFrame at{.pc = peek.pointer(saved + layout.unpack_original + kWord),
                       .found_by = FoundBy::kVmData};
  if (!java_.add_unpacked(scopes, at, frames)) return kNoMethod;
  const Address record = saved + layout.unpack_caller;
  const Link caller{peek.pointer(record + kWord), peek.pointer(record + layout.cpu.saved_sp),
                    peek.pointer(record + layout.cpu.saved_fp)};
  // The new frames' locals overwrite the place where the caller's frame used to start.
  if (layout.cpu.back_chain) stack_.store(caller.sp, caller.fp.value());
  return move_to_caller(caller, FoundBy::kVmData, position);
}

bool JavaStepper::overshot(const Position& position) const {
  const Address sp = position.registers.sp();
  return anchor_.sp && !owns(position.registers.pc()) && sp > anchor_.sp &&
         thread_stack_.contains(sp);
}

bool JavaStepper::resume(Position& position, Address sp, const char* reason) {
  if (!thread_stack_.contains(sp)) sp = thread_stack_.start;
  const Link anchor = std::exchange(anchor_, {});
  if (anchor.sp >= sp && owns(anchor.pc)) {
    position = {anchor.registers(vm_.jvm.cpu), FoundBy::kVmData, false, reason};
    at_call_ = true;
    guessing_ = false;
    return true;
  }
  // Without a record, look for the call stub's frame at the outer end of these Java frames. It
  // returns into libjvm, and points at a structure above it that names this thread.
  if (!thread_ || vm_.layout.cpu.back_chain) return false;
  const Address end = std::min(thread_stack_.end, sp + kMaxScan);
  for (Address slot(sp.value() & -kWord); slot < end; slot += kWord) {
    if (vm_.peek.pointer(slot) != vm_.call_stub_return) continue;
    const Link frame{vm_.call_stub_return, slot + kWord, vm_.peek.pointer(slot - kWord)};
    const Address wrapper = vm_.peek.pointer(frame.fp + vm_.layout.cpu.call_wrapper_slot);
    if (frame.fp > slot && wrapper > frame.fp && vm_.peek.pointer(wrapper) == thread_ &&
        vm_.jvm.libjvm.range.contains(rules_.linked_caller(frame).pc)) {
      position = {frame.registers(vm_.jvm.cpu), FoundBy::kGuess, false, reason};
      return true;
    }
  }
  return false;
}

}  // namespace epitaph::hotspot
