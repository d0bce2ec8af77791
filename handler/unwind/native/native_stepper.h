#pragma once

#include <memory>

#include "handler/unwind/stepper.h"

namespace epitaph {

class Memory;
class Modules;

// Steps through code that a compiler or an assembler made, and through signal frames. Any caller in
// executable memory is an ordinary step, in a module or not. The stack pointer may stay the same
// after an interrupted frame, and may move anywhere after a signal frame.
// `memory` and `modules` outlive the Stepper.
std::unique_ptr<Stepper> make_native_stepper(Cpu cpu, Memory& memory, Modules& modules);

}  // namespace epitaph
