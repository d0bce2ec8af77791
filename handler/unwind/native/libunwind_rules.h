#pragma once

#include <memory>
#include <optional>

#include "handler/symbols/modules.h"
#include "handler/unwind/native/rule.h"

namespace epitaph {

// Reads x86-64 call-frame information with libunwind, from the target's memory alone: a library's
// file may be gone. Finds nothing on other hosts, or in a module with no .eh_frame_hdr.
class LibunwindRules {
 public:
  explicit LibunwindRules(Memory& memory);
  ~LibunwindRules();

  // `address` is within the frame's current instruction.
  Rule find(const Module& module, Address address);

  // For a rule that is kComputed. Turns `registers` into the caller's.
  std::optional<Stop> step(const Module& module, Address address, Registers& registers);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace epitaph
