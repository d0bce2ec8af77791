#pragma once

#include "handler/unwind/hotspot/java_frames.h"
#include "handler/unwind/hotspot/look_ahead.h"
#include "handler/unwind/stepper.h"

namespace epitaph::hotspot {

// Steps through the code that a stopped JVM generated, one thread after another.
class JavaStepper final : public Stepper {
 public:
  // The layout of `jvm` has no fault.
  explicit JavaStepper(const Jvm& jvm) : vm_(jvm) {}

  void begin_thread(int32_t tid);
  // Each frame of such a stack stood at a call, but its compiled code may be gone by now.
  void begin_past_stack();

  bool owns(Address pc) const { return vm_.code.contains(pc); }

  std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames) override;

  // Whether the VM has a record of a Java frame that the walk has not reached.
  bool expects_frames() const { return static_cast<bool>(anchor_.sp); }

  // Whether native steps have gone past the Java frame that the VM says called the native code.
  bool overshot(const Position& position) const;

  // Moves `position` to the next frame above `sp` that the VM has a record of, after a step failed
  // for `reason`. False when there is none.
  bool resume(Position& position, Address sp, const char* reason);

  StoppedJvm& vm() { return vm_; }
  JavaThreads& threads() { return vm_.threads; }

 private:
  using Frames = std::vector<WalkedFrame>;

  void begin(Address thread);
  std::optional<Stop> step_in_past(const Blob* blob, Position& position, Frames& frames);
  bool adopt_anchor(Position& position, const Blob& blob);
  bool add_walkable(const Blob& blob, const Position& position, bool at_call, Frames& frames);
  std::optional<Stop> step_anywhere(const Blob& blob, Position& position, Frames& frames);
  std::optional<Stop> step_by_guess(const Blob& blob, Position& position, Frames& frames);
  std::optional<Stop> step_out_of_java(const Blob& blob, Position& position, Frames& frames);
  std::optional<Stop> step_out_of_continuation(const Blob& blob, bool at_barrier,
                                               Position& position, Frames& frames);
  std::optional<Stop> step_over_unpacking(const Blob& blob, Address saved, Position& position,
                                          Frames& frames);
  std::optional<Stop> move_to_caller(const Link& caller, FoundBy found_by, Position& position);
  bool add_code(const Blob& blob, bool in_body, const Position& position, Frames& frames);
  bool is_yield(const Blob& blob);

  StoppedJvm vm_;
  FutureMemory stack_{vm_.peek.memory()};
  FrameRules rules_{vm_, stack_};
  JavaFrames java_{vm_};
  std::optional<LookAhead> look_ahead_;

  // Of the thread being walked.
  Address thread_;
  AddressRange thread_stack_;
  Link anchor_;            // the next Java frame beyond native code, if the VM recorded one
  bool at_call_ = false;   // the VM's own rules led to the position
  bool guessing_ = false;  // the position rests on a guess
  bool unpacked_ = false;  // the walk has passed the frame that is being deoptimized
  bool in_past_ = false;   // the stack is a copy
  bool yielding_ = false;  // frames are being copied to the heap
};

}  // namespace epitaph::hotspot
