#pragma once

#include "handler/unwind/hotspot/future_memory.h"
#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// A frame as HotSpot itself describes one. It is "walkable" when it is fully built and stands at a
// call, which is the only time that the VM's own rules hold.
struct Link {
  Address pc;
  Address sp;  // before any callee extended it, except with a back chain
  Address fp;  // in compiled code an ordinary register

  static Link of(const Registers& registers);
  Registers registers(Cpu cpu) const;
};

// Where an interpreted frame is, and the method that it runs.
struct Activation {
  const Method* method;
  std::optional<int32_t> bci;  // unknown, or a native method
};

// HotSpot's rules for walkable frames.
class FrameRules {
 public:
  FrameRules(StoppedJvm& vm, const FutureMemory& stack) : vm_(vm), stack_(stack) {}

  // The last Java frame that a JavaFrameAnchor records. Its sp is null when it records none.
  Link anchor(Address anchor) const;

  Link caller(const Blob& blob, const Link& frame) const;

  // Where a compiled frame started before an interpreted callee extended it.
  Address unextended_sp(const Blob& blob, const Link& frame) const;

  // For code that keeps a frame pointer, as the stub routines do.
  Link linked_caller(const Link& frame) const;

  // For the call stub, through which native code calls Java: its native caller, and the Java frame
  // that called that native code.
  Registers entry_caller(const Link& frame) const;
  Link entry_anchor(const Link& frame) const;

  // Nothing unless the frame holds a method and a place in it. The interpreter's `live_bcp`
  // register, when known, is more recent than the copy in the frame.
  std::optional<Activation> activation(const Link& frame, Address live_bcp = {}) const;

  // Whether the compiler described the frame at `pc`, or it is in a handler that needs it whole.
  bool walkable_at(const Blob& blob, Address pc) const;

 private:
  Address frame_pointer(const Link& frame) const;
  Link above(Address base, Address sp) const;

  StoppedJvm& vm_;
  const FutureMemory& stack_;
};

}  // namespace epitaph::hotspot
