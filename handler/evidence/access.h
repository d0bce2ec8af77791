// The evidence that a fault's registers and instruction give, the same for a capture and a log.
#pragma once

#include <optional>
#include <string_view>

#include "handler/evidence/address_map.h"
#include "handler/target/cpu.h"

namespace epitaph {

struct FaultingCode {
  Cpu cpu;
  Address pc;
  std::string_view bytes;  // from there on; empty when they are unknown
};

// For a report whose first thread has crashed: sets what its registers point into and, after a
// fault, the signal's instruction and access.
void add_access(const FaultingCode& code, const AddressMap& map, v1::Report& report);

}  // namespace epitaph
