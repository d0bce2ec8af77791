#pragma once

#include <memory>

#include "handler/unwind/stepper.h"

namespace epitaph {

class Memory;
class Modules;

class NativeStepper : public Stepper {
 public:
  // Forgets all but what it knows of modules.
  virtual void target_has_run() = 0;
};

// Steps through code that a compiler or an assembler made, and through signal frames. Any caller in
// executable memory is an ordinary step, in a module or not. The stack pointer may stay the same
// after an interrupted frame, and may move anywhere after a signal frame.
// `memory` and `modules` outlive the Stepper.
std::unique_ptr<NativeStepper> make_native_stepper(Cpu cpu, Memory& memory, Modules& modules);

}  // namespace epitaph
