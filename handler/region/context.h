#pragma once

#include <iterator>

#include "handler/target/registers.h"
#include "schema/handoff/region.h"

namespace epitaph {

inline Registers registers_of(const handoff::Context& context, Cpu cpu) {
  Registers registers(cpu, Address(context.pc),
                      Address(context.registers[Registers::sp_number(cpu)]));
  for (unsigned number = 0; number < std::size(context.registers); ++number) {
    if (context.known >> number & 1) registers.set(number, context.registers[number]);
  }
  return registers;
}

}  // namespace epitaph
