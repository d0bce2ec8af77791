#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "handler/arch/arch.h"
#include "handler/unwind/frame.h"

namespace epitaph {

// How to get from a frame at one address to its caller. A library works it out from the call-frame
// information once; after that, each thread that stands there costs a few loads.
struct Rule {
  enum class Kind : uint8_t {
    kNone,       // there is no call-frame information
    kOffsets,    // the fields below say it all
    kOutermost,  // there is no caller
    kComputed,   // it takes a DWARF expression, in what libunwind read
    kEvaluated,  // likewise, in what libdw read
    kSignal,     // a ucontext_t lies at the stack pointer plus cfa_offset
  };
  // A register's value in the caller.
  struct Saved {
    static constexpr uint8_t kPc = 0xff;     // as `number`
    static constexpr uint8_t kStack = 0xff;  // as `source`

    uint8_t number;
    uint8_t source;  // the register that holds it
    int32_t offset;  // of its place on the stack, from the CFA
  };

  Kind kind = Kind::kNone;
  // The CFA is the caller's stack pointer.
  uint8_t cfa_register = 0;
  int32_t cfa_offset = 0;
  uint64_t unchanged = 0;  // a bit for each register
  std::vector<Saved> saved;

  // For kOffsets. Turns `registers` into the caller's, or leaves them in any state.
  std::optional<Stop> apply(Memory& memory, Registers& registers) const;
};

}  // namespace epitaph
