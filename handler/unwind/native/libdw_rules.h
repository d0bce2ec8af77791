#pragma once

#include <memory>
#include <unordered_map>

#include "handler/symbols/modules.h"
#include "handler/unwind/native/rule.h"

namespace epitaph {

// Reads call-frame information with libdw, for what libunwind cannot: other CPUs, static programs
// with no .eh_frame_hdr, and .debug_frame.
class LibdwRules {
 public:
  LibdwRules(Cpu cpu, Modules& modules);
  ~LibdwRules();

  // `address` is within the frame's current instruction. Never kComputed.
  Rule find(const Module& module, Address address);

  // For a rule that is kEvaluated. Turns `registers` into the caller's, or fails and leaves them.
  bool step(const Module& module, Address address, Memory& memory, Registers& registers);

 private:
  struct Tables;

  Tables* tables_of(const Module& module);

  Cpu cpu_;
  Modules& modules_;
  std::unordered_map<const Module*, std::unique_ptr<Tables>> tables_;
};

}  // namespace epitaph
