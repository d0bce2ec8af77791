#include "handler/unwind/hotspot/look_ahead.h"

#include "handler/arch/arch.h"
#include "handler/symbols/modules.h"
#include "handler/unwind/hotspot/continuations.h"

namespace epitaph::hotspot {
namespace {

using Flow = Instruction::Flow;

constexpr size_t kMaxInstructions = 8192;
// A stub may push arguments and align the stack after it has recorded its frame.
constexpr uint64_t kMaxArgumentSpace = 128;
constexpr uint64_t kPpc64LongCall = 28;

bool is_interpreter(const Blob* blob) { return blob && blob->kind == Blob::Kind::kInterpreter; }
bool is_nmethod(const Blob* blob) { return blob && blob->kind == Blob::Kind::kNmethod; }
bool is_compiled_java(const Blob* blob) { return is_nmethod(blob) && blob->nmethod.scopes; }

// The safepoint stub moves its return address past the poll, by a length that it works out with
// branches. This is the one place where paths disagree, and the poll itself is as good an answer.
bool steps_past_poll(const Blob& blob, const Machine& machine, const Instruction& instruction) {
  constexpr uint64_t kLongestPoll = 4;
  if (instruction.assignments.size() != 1 || blob.name != "SafepointBlob") return false;
  const Assignment& store = instruction.assignments.front();
  const Address before(machine.value_of(store.to).value_or(0));
  const Address after(machine.result_of(store).value_or(0));
  return store.to.is_memory() && before && after - before - 1 < kLongestPoll;
}

// With a back chain, one instruction moves sp and stores the chain, whether it pushes a frame,
// resizes one or takes one down. Only the last makes the chain point further out.
bool shortens_back_chain(const Machine& machine, const Instruction& instruction) {
  const uint8_t sp = Registers::sp_number(machine.registers.cpu());
  const auto& assignments = instruction.assignments;
  if (assignments.size() != 2 || !assignments[0].sets(sp) || !assignments[1].to.is_memory()) {
    return false;
  }
  const auto chain = machine.value_of(Operand::at(sp));
  return chain && machine.result_of(assignments[1]) > chain;
}

}  // namespace

LookAhead::LookAhead(StoppedJvm& vm, const FrameRules& rules, FutureMemory& stack)
    : vm_(vm), rules_(rules), stack_(stack) {}

std::optional<Outlook> LookAhead::from(const Registers& registers, const Blob& blob) {
  const FutureMemory::Writes earlier_writes = stack_.writes();
  visited_.clear();
  forks_.assign(1, {Machine(registers, stack_), &blob, earlier_writes});
  bool steady = true;
  while (!forks_.empty()) {
    Path path = forks_.back();
    forks_.pop_back();
    stack_.go_back_to(path.writes);
    while (visited_.size() < kMaxInstructions &&
           visited_.insert(path.machine.registers.pc()).second) {
      const Instruction* instruction = vm_.decoder.at(path.machine.registers.pc());
      const Turn turn = instruction ? advance(path, *instruction) : Turn{};
      if (turn.arrival) return turn.arrival;
      steady &= instruction && path.blob == &blob && path.machine.sp() == registers.sp().value();
      if (!turn.goes_on) break;
    }
  }
  stack_.go_back_to(earlier_writes);
  // An endless loop, or one too long to follow, that leaves the stack alone: the method's body.
  if (steady && is_compiled_java(&blob)) return Outlook{Outlook::Kind::kWalkable, registers, &blob};
  return std::nullopt;
}

// Null when unknown.
Address LookAhead::target_of(const Path& path, const Instruction& instruction) const {
  return Address(path.machine.value_of(instruction.target).value_or(0) &
                 arch_of(vm_.jvm.cpu).code_mask);
}

LookAhead::Turn LookAhead::advance(Path& path, const Instruction& instruction) {
  switch (instruction.flow) {
    case Flow::kTrap:
      return {};
    case Flow::kCall:
      return call(path, instruction);
    case Flow::kReturn:
      return give_back(path, instruction);
    case Flow::kJump:
      return instruction.target.is_number() ? go_to(path, target_of(path, instruction))
                                            : jump_indirectly(path, instruction);
    case Flow::kBranch:
      // One into other code is a failed check, and the way on gives the same answer.
      if (const Address target = target_of(path, instruction); path.blob->code.contains(target)) {
        forks_.push_back({path.machine, path.blob, stack_.writes()});
        forks_.back().machine.registers.set_pc(target);
      }
      break;
    case Flow::kNext:
      if (steps_past_poll(*path.blob, path.machine, instruction)) {
        return go_to(path, instruction.next);
      }
      // Past this point an interpreted caller's frame would be taken for the method's own.
      if (is_interpreter(path.blob) &&
          (instruction.leaves_frame ||
           (vm_.layout.cpu.back_chain && shortens_back_chain(path.machine, instruction)))) {
        if (Turn turn = walkable(path); turn.arrival) return turn;
      }
  }
  path.machine.run(instruction);
  return {.goes_on = true};
}

LookAhead::Turn LookAhead::call(Path& path, const Instruction& instruction) {
  const Layout& layout = vm_.layout;
  Machine& machine = path.machine;
  // The interpreter on x86-64 calls a subroutine that follows at once.
  if (instruction.target == Operand::number(instruction.next.value()) &&
      (arch_of(vm_.jvm.cpu).link || !is_interpreter(path.blob))) {
    // Only a way to get the pc.
    machine.put_return_address(instruction.next);
    machine.registers.set_pc(instruction.next);
    return {.goes_on = true};
  }
  machine.run(instruction);
  if (is_compiled_java(path.blob)) {
    if (rules_.walkable_at(*path.blob, instruction.next)) return walkable(path);
    // ppc64's deoptimization handler is one long call, and the frame is known by its start.
    for (const Address handler : path.blob->nmethod.deopt_handlers) {
      if (layout.cpu.back_chain && instruction.next - handler == kPpc64LongCall) {
        return leave_for(path, handler);
      }
    }
  } else if (path.blob->frame_size != 0 && machine.sp()) {
    // A stub or a wrapper that calls into the VM records its frame in the thread.
    const auto recorded = machine.value_of(
        Operand::at(layout.cpu.thread_register, layout.thread_anchor + layout.anchor_sp));
    if (recorded && Address(*recorded) - machine.registers.sp() <= kMaxArgumentSpace) {
      machine.set_sp(recorded);
      return walkable(path);
    }
  }
  return {.goes_on = true};
}

LookAhead::Turn LookAhead::give_back(Path& path, const Instruction& instruction) {
  const Address target = target_of(path, instruction);
  path.machine.run(instruction);
  // The interpreter has subroutines, which run in their caller's frame.
  if (is_interpreter(path.blob) && path.blob->code.contains(target) && !is_return_entry(target)) {
    return go_to(path, target);
  }
  return leave_for(path, target);
}

LookAhead::Turn LookAhead::jump_indirectly(Path& path, const Instruction& instruction) {
  const Address target = target_of(path, instruction);
  const Blob* destination = vm_.code.find(target);
  if (is_compiled_java(path.blob) && path.machine.registers.pc() < path.blob->nmethod.stubs &&
      (!destination || destination == path.blob || instruction.target_is_loaded)) {
    return walkable(path);  // a switch
  }
  if (is_interpreter(path.blob) && instruction.target_is_loaded) {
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
  // An exception goes to the caller's handler with the return address popped into a register.
  const uint8_t holder = vm_.layout.cpu.exception_pc_register;
  const Address thrown_at(path.machine.registers.get(holder).value_or(0));
  if (path.machine.has_popped(holder) && is_return_address(thrown_at)) {
    return leave_for(path, thrown_at);
  }
  if (!is_interpreter(path.blob)) return tail_call(path);
  // Or it is left in the link register, when the interpreter has given up its frame.
  const auto link = arch_of(vm_.jvm.cpu).link;
  if (link && path.machine.has_popped(*link)) {
    const Address caller(path.machine.registers.get(*link).value_or(0));
    const bool is_caller =
        path.blob->code.contains(caller) ? is_return_entry(caller) : is_return_address(caller);
    if (is_caller) return tail_call(path);
  }
  return walkable(path);
}

// C1 on aarch64 calls some stubs by setting the link register and jumping. Null for any other jump.
Address LookAhead::return_address_set_by(const Path& path) {
  const auto link = arch_of(vm_.jvm.cpu).link;
  if (!link || !is_compiled_java(path.blob)) return {};
  const Address back(path.machine.registers.get(*link).value_or(0));
  return path.blob->code.contains(back) && !is_return_address(back) ? back : Address();
}

LookAhead::Turn LookAhead::go_to(Path& path, Address target) {
  const Blob* destination = vm_.code.find(target);
  if (!destination) return tail_call(path);
  if (const Address back = return_address_set_by(path); back && destination != path.blob) {
    return call(path, {.next = back, .flow = Flow::kCall});
  }
  if (destination != path.blob) {
    if (is_nmethod(destination)) {
      return destination->nmethod.is_entry(target) ? tail_call(path) : leave_for(path, target);
    }
    if (is_interpreter(destination)) {
      // An adapter may have moved the return address. It leaves the caller's own sp in a register.
      return vm_.jvm.stubs.codelet(target).starts_with("method entry point")
                 ? tail_call(path, path.machine.registers.get(vm_.layout.cpu.sender_sp_register))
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

// The frame is gone or never was, and the return address is where a call leaves it.
LookAhead::Turn LookAhead::tail_call(Path& path, std::optional<uint64_t> caller_sp) {
  const Address target = path.machine.take_return_address();
  if (vm_.code.contains(target) && !is_return_address(target)) return {};
  // An interpreted caller is found by its frame pointer, whatever that register holds.
  if (caller_sp && !is_return_entry(target)) path.machine.set_sp(caller_sp);
  return leave_for(path, target);
}

LookAhead::Turn LookAhead::walkable(const Path& path) {
  const Registers& registers = path.machine.registers;
  const bool known = is_interpreter(path.blob) ? rules_.activation(Link::of(registers)).has_value()
                                               : path.machine.sp().has_value();
  if (!known) return {};
  return {.arrival = Outlook{Outlook::Kind::kWalkable, registers, path.blob}};
}

LookAhead::Turn LookAhead::leave_for(Path& path, Address target) {
  const Blob* destination = vm_.code.find(target);
  if (!destination) {
    const Mapping* mapping = vm_.jvm.modules.find_mapping(target);
    if (!mapping || !mapping->executable || vm_.code.contains(target)) return {};
  }
  if (!path.machine.sp()) return {};
  path.machine.registers.set_pc(target);
  const bool returns = !destination || is_return_address(target);
  // It says nothing about the next frame's caller.
  if (const auto link = arch_of(vm_.jvm.cpu).link; link && returns) {
    path.machine.registers.forget(*link);
  }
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
  return follows_call(vm_.jvm.cpu, vm_.peek.memory(), pc);
}

}  // namespace epitaph::hotspot
