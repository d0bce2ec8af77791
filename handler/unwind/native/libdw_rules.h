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

 private:
  struct Tables;

  Cpu cpu_;
  Modules& modules_;
  std::unordered_map<const Module*, std::unique_ptr<Tables>> tables_;
};

}  // namespace epitaph
