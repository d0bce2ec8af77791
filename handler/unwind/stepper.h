#pragma once

#include <optional>
#include <vector>

#include "handler/target/registers.h"
#include "handler/unwind/frame.h"

namespace epitaph {

// Where a walk stands: at a frame that it has found but not yet listed.
struct Position {
  Registers registers;
  FoundBy found_by = FoundBy::kContext;
  bool interrupted = true;
  const char* gap = nullptr;

  WalkedFrame frame(const JvmFrame* jvm = nullptr) const {
    return {registers.pc(), jvm, gap, found_by, interrupted};
  }
};

// Knows the frames of one kind of code. Belongs to one thread.
class Stepper {
 public:
  virtual ~Stepper() = default;

  // Appends the frame at `position`, after any frames inlined into it, then replaces `position`
  // with its caller's. Returns a Stop when there is no caller or it cannot be found.
  virtual std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames) = 0;
};

}  // namespace epitaph
