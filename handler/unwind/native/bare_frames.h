#pragma once

#include <optional>
#include <unordered_map>

#include "handler/symbols/modules.h"
#include "handler/unwind/native/rule.h"
#include "handler/unwind/stepper.h"

namespace epitaph {

// Finds the caller of a frame that has no call-frame information, and says how sure that is.
class BareFrames {
 public:
  BareFrames(Cpu cpu, Memory& memory, Modules& modules)
      : cpu_(cpu), arch_(arch_of(cpu)), memory_(memory), modules_(modules) {}

  // Replaces the registers and found_by of `position` with the caller's.
  std::optional<Stop> step(Position& position);

  // Whether the target can run what is there.
  bool is_code(Address address) const;

  void forget() { prologues_.clear(); }

 private:
  struct Prologue {
    Address start;         // of the function, or null when no symbol says
    Address frame_is_set;  // from here on the frame pointer is the function's own; or null
  };

  const Prologue& prologue_of(Address address);
  Address after_frame_setup(Address start) const;
  bool follows_clone(Address pc) const;
  bool is_in_plt(Address pc) const;
  bool is_return(Address pc) const;
  std::optional<Registers> caller_of_leaf(const Registers& registers) const;
  std::optional<Registers> caller_by_frame_pointer(const Registers& registers) const;
  std::optional<Registers> caller_by_back_chain(const Registers& registers) const;
  bool is_plausible(const std::optional<Registers>& caller) const;

  Cpu cpu_;
  const Arch& arch_;
  Memory& memory_;
  Modules& modules_;
  std::unordered_map<Address, Prologue> prologues_;
};

}  // namespace epitaph
