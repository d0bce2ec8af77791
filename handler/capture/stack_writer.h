#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "handler/capture/capture.h"
#include "handler/capture/stack_table.h"
#include "handler/symbols/modules.h"
#include "handler/symbols/symbolize.h"

namespace epitaph {

// Lists the modules in a report.
void add_modules(const Modules& modules, v1::Report& report);

// Symbolizes a StackTable, each address once, and writes its stacks into a report.
class StackWriter {
 public:
  // Opens the files that will be needed, for which the target is still there.
  StackWriter(const StackTable& table, Modules& modules, const CaptureOptions& options);

  // The report has its modules.
  void symbolize(Deadline deadline, v1::Report& report);

  // Returns the report's number for one of the table's stacks; nothing once the budget is spent.
  std::optional<uint32_t> write(uint32_t stack, v1::Report& report);

 private:
  struct Lookup {
    ElfFile* file = nullptr;
    std::vector<uint64_t> addresses;  // the file's own
    std::vector<Symbol> symbols;
  };
  // An address with inlined calls stands for several of a report's frames.
  struct Written {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  const Module* native_module(const WalkedFrame& frame) const;
  void write_frames(const WalkedFrame& walked, v1::Report& report) const;

  const StackTable& table_;
  Modules& modules_;
  const CaptureOptions& options_;
  std::unordered_map<const Module*, Lookup> lookups_;
  std::vector<Written> frames_;
  std::vector<std::optional<uint32_t>> stacks_;
  size_t bytes_ = 0;
};

}  // namespace epitaph
