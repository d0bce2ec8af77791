// What the target's memory says about the place of a fault.
#pragma once

#include <string>

#include "handler/arch/signal_info.h"
#include "handler/target/target.h"

namespace epitaph {

namespace v1 {
class Signal;
}

// Sets the fault's mapping and the stack-overflow label.
void add_fault_site(Target& target, const SignalInfo& info, const Registers& registers,
                    v1::Signal& signal);

// Enough bytes for one instruction, or as many as can be read.
std::string read_code(Memory& memory, Address pc);

}  // namespace epitaph
