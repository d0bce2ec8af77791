#include "handler/unwind/hotspot/continuations.h"

#include <algorithm>

namespace epitaph::hotspot {
namespace {

constexpr Field kContinuation{"java/lang/Thread", "cont"};
constexpr Field kOwnContinuation{"java/lang/VirtualThread", "cont"};
constexpr Field kTail{"jdk/internal/vm/Continuation", "tail"};
constexpr Field kParent{"jdk/internal/vm/StackChunk", "parent"};
constexpr Field kSize{"jdk/internal/vm/StackChunk", "size"};
constexpr Field kTop{"jdk/internal/vm/StackChunk", "sp"};
constexpr Field kBottom{"jdk/internal/vm/StackChunk", "bottom"};
constexpr Field kArgumentSize{"jdk/internal/vm/StackChunk", "argsize"};
constexpr Field kFlags{"jdk/internal/vm/StackChunk", "flags"};
constexpr Field kLockCount{"jdk/internal/vm/StackChunk", "lockStackSize"};

// A collector that has seen a chunk changes the form of the references in it.
constexpr uint8_t kSeenByCollector = 1 << 3;
constexpr uint8_t kCompressed = 1 << 4;

constexpr int kMaxChunks = 1 << 16;
constexpr size_t kMaxFrames = 1 << 20;
constexpr uint64_t kMaxStubSize = 4096;

// The barrier starts by loading the stack pointer from a field of the thread, which points at the
// continuation's entry. Gives the offset of that field, which few JDKs export.
std::optional<uint64_t> entry_field_loaded_at(StoppedJvm& vm, Address pc) {
  const auto only_assignment = [&](Address at) -> const Assignment* {
    const Instruction* instruction = vm.decoder.at(at);
    return instruction && instruction->assignments.size() == 1 ? instruction->assignments.data()
                                                               : nullptr;
  };
  const Assignment* load = only_assignment(pc);
  if (!load || load->left != Operand::at(vm.layout.cpu.thread_register, load->left.constant) ||
      load->right != Operand::number(0)) {
    return std::nullopt;
  }
  const uint8_t sp = Registers::sp_number(vm.jvm.cpu);
  if (load->sets(sp)) return load->left.constant;
  const Assignment* move = only_assignment(vm.decoder.at(pc)->next);
  if (move && move->sets(sp) && move->left == load->to) return load->left.constant;
  return std::nullopt;
}

// In a chunk, a pointer into the stack is kept as a distance in words.
Address relative(Peek peek, Address origin, Address slot) {
  return origin + peek.at<uint64_t>(slot) * kWord;
}

std::optional<AddressRange> used_part(StoppedJvm& vm, Address chunk) {
  const auto size = vm.heap.integer(chunk, kSize);
  const auto top = vm.heap.integer(chunk, kTop);
  if (!size || !top || *top < 0) return std::nullopt;
  const int64_t bottom =
      vm.heap.integer(chunk, kBottom)
          .value_or(int64_t{*size} - vm.heap.integer(chunk, kArgumentSize).value_or(0));
  if (bottom > *size) return std::nullopt;
  // The stack follows the object's fields.
  const Address stack = chunk + vm.heap.instance_size(chunk);
  return AddressRange{stack + *top * kWord, stack + std::max<int64_t>(bottom, *top) * kWord};
}

// A thread that loses its carrier in the VM, at a monitor, ends in code that has no scopes.
bool add_innermost(JavaFrames& java, const Blob& blob, WalkedFrame at, JavaFrames::Frames& frames) {
  if (!frames.empty() || blob.nmethod.scopes || blob.frame_size == 0) return false;
  if (blob.kind == Blob::Kind::kNmethod) return java.add_compiled_roughly(blob, false, at, frames);
  java.add_stub(&blob, at, frames);
  return true;
}

bool add_chunk(StoppedJvm& vm, const FrameRules& rules, JavaFrames& java, AddressRange stack,
               JavaFrames::Frames& frames) {
  Address sp = stack.start;
  Address unextended_sp = sp;
  while (sp + 2 * kWord < stack.end) {
    const WalkedFrame at{.pc = vm.peek.pointer(sp - kWord), .found_by = FoundBy::kVmData};
    const Blob* blob = vm.code.find(at.pc);
    if (!blob || frames.size() > kMaxFrames) return false;
    if (blob->kind == Blob::Kind::kInterpreter) {
      const Address fp = relative(vm.peek, sp - 2 * kWord, sp - 2 * kWord);
      const auto activation = rules.activation({at.pc, sp, fp});
      if (!activation || fp < sp) return false;
      java.add_interpreted(*activation, at, frames);
      if (relative(vm.peek, fp, fp + vm.layout.cpu.locals_slot) + kWord >= stack.end) break;
      unextended_sp = relative(vm.peek, fp, fp + vm.layout.cpu.sender_sp_slot);
      sp = fp + 2 * kWord;
    } else {
      if (!java.add_compiled(*blob, unextended_sp, at, frames) &&
          !add_innermost(java, *blob, at, frames)) {
        return false;
      }
      sp = unextended_sp += blob->frame_size;
    }
  }
  return true;
}

// There is at least one chunk.
bool add_chunks(StoppedJvm& vm, const FrameRules& rules, JavaFrames& java, Address continuation,
                JavaFrames::Frames& frames) {
  Address chunk = vm.heap.reference(continuation, kTail);
  if (!chunk) return false;
  for (int count = 0; chunk; ++count) {
    const auto stack = used_part(vm, chunk);
    if (count == kMaxChunks || !stack || !add_chunk(vm, rules, java, *stack, frames)) return false;
    chunk = vm.heap.reference(chunk, kParent);
  }
  return true;
}

Address mounted(StoppedJvm& vm, Address thread) {
  return vm.heap.reference(vm.threads.object(thread), kContinuation);
}

}  // namespace

bool is_return_barrier(StoppedJvm& vm, Address pc) {
  return entry_field_loaded_at(vm, pc).has_value();
}

bool add_heap_frames(StoppedJvm& vm, const FrameRules& rules, JavaFrames& java, Address thread,
                     JavaFrames::Frames& frames) {
  // There is a barrier only while there are frames behind it.
  return add_chunks(vm, rules, java, mounted(vm, thread), frames);
}

bool add_unmounted_frames(StoppedJvm& vm, const FrameRules& rules, JavaFrames& java, Address thread,
                          JavaFrames::Frames& frames) {
  return add_chunks(vm, rules, java, vm.heap.reference(thread, kOwnContinuation), frames);
}

std::vector<Address> locked_objects(StoppedJvm& vm, Address thread) {
  const Address chunk = vm.heap.reference(vm.heap.reference(thread, kOwnContinuation), kTail);
  const auto byte = [&](const Field& field) {
    return vm.peek.at<uint8_t>(vm.heap.slot(chunk, field).value_or(Address()));
  };
  std::vector<Address> objects(byte(kLockCount));
  if (objects.empty()) return objects;
  // They take a word each, below the frames.
  const uint8_t flags = byte(kFlags);
  for (Address at = chunk + vm.heap.instance_size(chunk); Address & object : objects) {
    object = flags & kCompressed        ? vm.heap.reference_at(at)
             : flags & kSeenByCollector ? vm.heap.follow(vm.peek.at<uint64_t>(at))
                                        : vm.heap.on_stack(at);
    at += kWord;
  }
  return objects;
}

std::optional<Link> continuation_entry(StoppedJvm& vm, Address thread, const Blob& code) {
  std::optional<uint64_t> field;
  const Address end = std::min(code.code.end, code.code.start + kMaxStubSize);
  for (Address pc = code.code.start; !field && pc < end;) {
    field = entry_field_loaded_at(vm, pc);
    const Instruction* instruction = vm.decoder.at(pc);
    pc = instruction ? instruction->next : pc + 1;
  }
  if (!field) return std::nullopt;
  const Address sp = vm.peek.pointer(thread + *field);

  Address klass = vm.heap.class_of(mounted(vm, thread));
  if (vm.methods.class_name(klass) != kTail.holder)
    klass = vm.peek.pointer(klass + vm.layout.class_super);
  const Address nmethod =
      vm.peek.pointer(vm.methods.declared(klass, "enterSpecial") + vm.layout.method_code);
  const Blob* enter = vm.code.find(vm.code.code_of(nmethod));
  if (!sp || !enter) return std::nullopt;
  return Link{enter->nmethod.verified_entry, sp, {}};
}

}  // namespace epitaph::hotspot
