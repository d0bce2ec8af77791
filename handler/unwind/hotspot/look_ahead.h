#pragma once

#include <deque>
#include <unordered_set>

#include "handler/unwind/hotspot/frame_rules.h"
#include "handler/unwind/hotspot/machine.h"

namespace epitaph::hotspot {

// Where a thread is bound to arrive.
struct Outlook {
  enum class Kind : uint8_t {
    kWalkable,  // at a place where the frame, of `blob`, is walkable
    kReturns,   // at a return address in the next frame
    kResumes,   // at another place in the next frame, such as an exception handler
  };

  Kind kind;
  Registers registers;
  const Blob* blob;                   // null for native code
  const Blob* replacement = nullptr;  // the compiled code that takes over an interpreted frame
};

// Unwinds code that the JVM generated from any instruction.
//
// HotSpot describes its frames only at calls. In between, a frame may be half built or half gone,
// the return address may be in a register, and the stack holds stale ones that look as good. But
// code has to find its caller in the end, and every path through it must agree on who that is. So
// this runs the code forward on a copy of the thread's state, taking any branch and skipping calls,
// until the frame is walkable or control leaves it. It needs no knowledge of each stub.
class LookAhead {
 public:
  // The writes of the path that was taken stay in `stack`.
  LookAhead(StoppedJvm& vm, const FrameRules& rules, FutureMemory& stack);

  std::optional<Outlook> from(const Registers& registers, const Blob& blob);

  // Whether a call could have pushed `pc`.
  bool is_return_address(Address pc);

  // Whether the interpreter pushes `pc` when it calls a Java method.
  bool is_return_entry(Address pc);

 private:
  struct Path {
    Machine machine;
    const Blob* blob;
    FutureMemory::Writes writes;
  };
  // What one instruction did to a path.
  struct Turn {
    bool goes_on = false;
    std::optional<Outlook> arrival;
  };

  Address target_of(const Path& path, const Instruction& instruction) const;
  Address return_address_set_by(const Path& path);
  Turn advance(Path& path, const Instruction& instruction);
  Turn call(Path& path, const Instruction& instruction);
  Turn give_back(Path& path, const Instruction& instruction);
  Turn jump_indirectly(Path& path, const Instruction& instruction);
  Turn jump_unseen(Path& path);
  Turn go_to(Path& path, Address target);
  Turn tail_call(Path& path, std::optional<uint64_t> caller_sp = std::nullopt);
  Turn walkable(const Path& path);
  Turn leave_for(Path& path, Address target);

  StoppedJvm& vm_;
  const FrameRules& rules_;
  FutureMemory& stack_;
  std::deque<Path> forks_;
  std::unordered_set<Address> visited_;
};

}  // namespace epitaph::hotspot
