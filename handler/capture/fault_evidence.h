// What a likely cause is built on, beyond the stacks.
#pragma once

#include <string>
#include <vector>

#include "handler/arch/signal_info.h"
#include "handler/evidence/address_map.h"
#include "handler/symbols/modules.h"

namespace epitaph {

class Unwinder;

class FaultEvidence {
 public:
  // Reads all that needs the target, once the report has its threads. `unwinder` may be null.
  FaultEvidence(Target& target, Modules& modules, Unwinder* unwinder, const Registers& registers,
                const SignalInfo& signal, v1::Report& report);

  // Writes the rest, once the report has its modules and the crashed thread its registers.
  void finish(Target& target, v1::Report& report) const;

 private:
  Address pc_;
  std::string code_;
  std::vector<Area> areas_;
};

}  // namespace epitaph
