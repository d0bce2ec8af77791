#include "handler/unwind/hotspot/look_ahead.h"

#include <array>

#include "handler/symbols/modules.h"
#include "handler/unwind/hotspot/continuations.h"

namespace epitaph::hotspot {
namespace {

using Op = Instruction::Op;
using OperandKind = Instruction::Operand::Kind;

constexpr size_t kMaxInstructions = 8192;
// A stub may push arguments and align the stack after it has recorded its frame.
constexpr uint64_t kMaxArgumentSpace = 128;

bool is_interpreter(const Blob* blob) { return blob && blob->kind == Blob::Kind::kInterpreter; }
bool is_nmethod(const Blob* blob) { return blob && blob->kind == Blob::Kind::kNmethod; }
bool is_compiled_java(const Blob* blob) { return is_nmethod(blob) && blob->nmethod.scopes; }

// The safepoint stub moves its return address past the poll, by a length that it works out with
// branches. This is the one place where paths disagree, and the poll itself is as good an answer.
bool steps_past_poll(const Blob& blob, const X86Machine& machine, const Instruction& move) {
  constexpr uint64_t kLongestPoll = 4;
  return blob.name == "SafepointBlob" && move.first.kind == OperandKind::kMemory &&
         machine.value_of(move.second).value_or(0) - machine.value_of(move.first).value_or(0) - 1 <
             kLongestPoll;
}

}  // namespace

LookAhead::LookAhead(StoppedJvm& vm, const FrameRules& rules, FutureMemory& stack)
    : vm_(vm), rules_(rules), stack_(stack), decoder_(vm.peek.memory()) {}

std::optional<Outlook> LookAhead::from(const Registers& registers, const Blob& blob) {
  const FutureMemory::Writes earlier_writes = stack_.writes();
  visited_.clear();
  forks_.assign(1, {X86Machine(registers, stack_), &blob, earlier_writes});
  bool steady = true;
  while (!forks_.empty()) {
    Path path = forks_.back();
    forks_.pop_back();
    stack_.go_back_to(path.writes);
    while (visited_.size() < kMaxInstructions &&
           visited_.insert(path.machine.registers.pc()).second) {
      const Instruction* instruction = decoder_.at(path.machine.registers.pc());
      const Turn turn = instruction ? advance(path, *instruction) : Turn{};
      if (turn.arrival) return turn.arrival;
      steady &= instruction && path.blob == &blob &&
                path.machine.registers.get(kRsp) == registers.sp().value();
      if (!turn.goes_on) break;
    }
  }
  stack_.go_back_to(earlier_writes);
  // An endless loop, or one too long to follow, that leaves the stack alone: the method's body.
  if (steady && is_compiled_java(&blob)) return Outlook{Outlook::Kind::kWalkable, registers, &blob};
  return std::nullopt;
}

LookAhead::Turn LookAhead::advance(Path& path, const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kTrap:
      return {};
    case Op::kCall:
      return call(path, instruction);
    case Op::kReturn:
      return give_back(path);
    case Op::kJump:
      return instruction.first.kind == OperandKind::kConstant
                 ? go_to(path, Address(instruction.first.constant))
                 : jump_indirectly(path, instruction);
    case Op::kBranch:
      // One into other code is a failed check, and the way on gives the same answer.
      if (const Address target(instruction.first.constant); path.blob->code.contains(target)) {
        forks_.push_back({path.machine, path.blob, stack_.writes()});
        forks_.back().machine.registers.set_pc(target);
      }
      break;
    case Op::kMove:
      if (steps_past_poll(*path.blob, path.machine, instruction))
        return go_to(path, instruction.next);
      break;
    case Op::kLeave:
      if (is_interpreter(path.blob)) {
        if (Turn turn = walkable(path); turn.arrival) return turn;
      }
      break;
    default:
      break;
  }
  path.machine.run(instruction);
  return {.goes_on = true};
}

LookAhead::Turn LookAhead::call(Path& path, const Instruction& instruction) {
  X86Machine& machine = path.machine;
  if (instruction.first.kind == OperandKind::kConstant &&
      Address(instruction.first.constant) == instruction.next && !is_interpreter(path.blob)) {
    // Only a way to push the pc.
    machine.push(instruction.next.value());
    machine.registers.set_pc(instruction.next);
    return {.goes_on = true};
  }
  machine.run(instruction);
  if (is_compiled_java(path.blob)) {
    if (rules_.walkable_at(*path.blob, instruction.next)) return walkable(path);
  } else if (path.blob->frame_size != 0 && machine.registers.get(kRsp)) {
    // A stub or a wrapper that calls into the VM records its frame in the thread, which is in r15.
    const auto recorded =
        machine.value_of({.kind = OperandKind::kMemory,
                          .base = kR15,
                          .constant = vm_.layout.thread_anchor + vm_.layout.anchor_sp});
    if (recorded && Address(*recorded) - machine.registers.sp() <= kMaxArgumentSpace) {
      machine.registers.set(kRsp, *recorded);
      return walkable(path);
    }
  }
  return {.goes_on = true};
}

LookAhead::Turn LookAhead::give_back(Path& path) {
  const Address target(path.machine.pop().value_or(0));
  // The interpreter has subroutines, which run in their caller's frame.
  if (is_interpreter(path.blob) && path.blob->code.contains(target) && !is_return_entry(target)) {
    return go_to(path, target);
  }
  return leave_for(path, target);
}

LookAhead::Turn LookAhead::jump_indirectly(Path& path, const Instruction& instruction) {
  const Address target(path.machine.value_of(instruction.first).value_or(0));
  const Blob* destination = vm_.code.find(target);
  if (is_compiled_java(path.blob) && path.machine.registers.pc() < path.blob->nmethod.stubs &&
      (!destination || destination == path.blob ||
       instruction.first.kind == OperandKind::kMemory)) {
    return walkable(path);  // a switch
  }
  if (is_interpreter(path.blob) && instruction.first.kind == OperandKind::kMemory) {
    // The next bytecode, or a call. Only on-stack replacement has given up the frame by now.
    if (!is_nmethod(destination) || destination->nmethod.osr_entry != target) return walkable(path);
    Turn turn = tail_call(path);
    if (turn.arrival) turn.arrival->replacement = destination;
    return turn;
  }
  if (!destination) return jump_unseen(path);
  if (is_interpreter(destination)
          ? is_return_entry(target)
          : !destination->nmethod.is_entry(target) && is_return_address(target)) {
    return leave_for(path, target);
  }
  return go_to(path, target);
}

// The target comes from a call that was skipped, or from a table.
LookAhead::Turn LookAhead::jump_unseen(Path& path) {
  // An exception goes to the caller's handler with the return address popped into rdx.
  const Address thrown_at(path.machine.registers.get(kRdx).value_or(0));
  if (path.machine.popped_rdx && is_return_address(thrown_at)) return leave_for(path, thrown_at);
  return is_interpreter(path.blob) ? walkable(path) : tail_call(path);
}

LookAhead::Turn LookAhead::go_to(Path& path, Address target) {
  const Blob* destination = vm_.code.find(target);
  if (!destination) return tail_call(path);
  if (destination != path.blob) {
    if (is_nmethod(destination)) {
      return destination->nmethod.is_entry(target) ? tail_call(path) : leave_for(path, target);
    }
    if (is_interpreter(destination)) {
      // An adapter may have moved the return address. It leaves the caller's own sp in r13.
      return vm_.jvm.stubs.codelet(target).starts_with("method entry point")
                 ? tail_call(path, path.machine.registers.get(kR13))
                 : leave_for(path, target);
    }
  }
  path.machine.registers.set_pc(target);
  if (destination == path.blob) return {.goes_on = true};
  // Another stub is the last resort: some are jumped to only by code that never runs, and expect
  // another frame.
  forks_.push_front({path.machine, destination, stack_.writes()});
  return {};
}

// The frame is gone or never was, and the return address is on top of the stack.
LookAhead::Turn LookAhead::tail_call(Path& path, std::optional<uint64_t> caller_sp) {
  const Address target(path.machine.pop().value_or(0));
  if (vm_.code.contains(target) && !is_return_address(target)) return {};
  // An interpreted caller is found by its frame pointer, whatever r13 holds.
  if (caller_sp && !is_return_entry(target)) path.machine.registers.set(kRsp, *caller_sp);
  return leave_for(path, target);
}

LookAhead::Turn LookAhead::walkable(const Path& path) {
  const Registers& registers = path.machine.registers;
  const bool known = is_interpreter(path.blob) ? rules_.activation(Link::of(registers)).has_value()
                                               : registers.get(kRsp).has_value();
  if (!known) return {};
  return {.arrival = Outlook{Outlook::Kind::kWalkable, registers, path.blob}};
}

LookAhead::Turn LookAhead::leave_for(Path& path, Address target) {
  const Blob* destination = vm_.code.find(target);
  if (!destination) {
    const Mapping* mapping = vm_.jvm.modules.find_mapping(target);
    if (!mapping || !mapping->executable || vm_.code.contains(target)) return {};
  }
  if (!path.machine.registers.get(kRsp)) return {};
  path.machine.registers.set_pc(target);
  const bool returns = !destination || is_return_address(target);
  return {.arrival = Outlook{returns ? Outlook::Kind::kReturns : Outlook::Kind::kResumes,
                             path.machine.registers, destination}};
}

bool LookAhead::is_return_entry(Address pc) {
  if (!is_interpreter(vm_.code.find(pc))) return false;
  const std::string codelet = vm_.jvm.stubs.codelet(pc);
  return codelet.ends_with("return entry points") || codelet == "deoptimization entry points";
}

bool LookAhead::is_return_address(Address pc) {
  const Blob* blob = vm_.code.find(pc);
  if (!blob) return false;
  if (blob->nmethod.is_deopt_handler(pc) || is_return_entry(pc) ||
      (blob->kind == Blob::Kind::kContinuation && is_return_barrier(vm_, pc))) {
    return true;
  }
  // The JVM calls a relative address, a register, or a field that a register points at.
  const auto before = vm_.peek.at<std::array<uint8_t, 6>>(pc - 6);
  return before[1] == 0xe8 || (before[4] == 0xff && before[5] >> 3 == 0b11'010) ||
         (before[3] == 0xff && before[4] >> 3 == 0b01'010) ||
         (before[0] == 0xff && before[1] >> 3 == 0b10'010);
}

}  // namespace epitaph::hotspot
