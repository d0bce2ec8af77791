#pragma once

#include <memory>

#include "handler/arch/signal_info.h"
#include "handler/capture/stack_table.h"
#include "handler/symbols/modules.h"
#include "handler/unwind/unwinder.h"

namespace epitaph {

// Finds who gave back the memory that a fault is in, from the log that the client keeps
// (schema/handoff/free_log.h). The frames that it adds to a table live as long as it does.
class FreedByReader {
 public:
  FreedByReader();
  ~FreedByReader();

  // Sets `freed_by`, if anybody is to blame. Call it once, while the target is stopped. `unwinder`
  // knows the threads as they are now.
  void add(Target& target, Modules& modules, Unwinder& unwinder, const SignalInfo& fault,
           StackTable& table, v1::Report& report);

  // Clears it again if the access, which the report has by now, ran off the end of a neighbour.
  void drop_if_overrun(v1::Report& report) const;

 private:
  class PastStack;
  bool was_part_ = true;  // of a mapping, whose earlier pages may still be there
  std::unique_ptr<PastStack> past_;
};

}  // namespace epitaph
