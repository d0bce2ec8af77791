#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "handler/unwind/runtime.h"
#include "schema/base/deadline.h"

namespace epitaph {

// Walks the stacks of one stopped target, passing each frame to the runtime that owns it. Belongs
// to one thread. It remembers what it has read.
class Unwinder {
 public:
  // Detects the runtimes. `memory` and `modules` outlive the Unwinder.
  Unwinder(Cpu cpu, Memory& memory, Modules& modules);

  // `tid` is the thread's id as the target sees it. `interrupted` is false when the pc of
  // `registers` is a return address. Reuses the storage of `stack`.
  void walk(int32_t tid, const Registers& registers, bool interrupted, Deadline deadline,
            WalkedStack& stack);

  // For a copy of a stack, which the Unwinder's memory shows in its place. The pc of `registers` is
  // a return address.
  void walk_past(const Registers& registers, Deadline deadline, WalkedStack& stack);

  // For a thread without registers. The stack is empty if no runtime has a record of a frame.
  void walk_from_records(int32_t tid, Cpu cpu, Deadline deadline, WalkedStack& stack);

  std::vector<int32_t> recorded_threads();
  std::optional<int32_t> thread_out_of_memory(const Registers& registers, std::string_view message);
  MemoryLayout locate_memory(Deadline deadline);
  std::optional<VitalAddresses> locate_vitals();

  // `threads` are all the target's. No stack is walked.
  LockGraph read_locks(std::span<const Thread* const> threads, const LockLimits& limits);
  // For a negative tid of that graph.
  void walk_unmounted(int32_t tid, WalkedStack& stack);

  // These go to every runtime. The thread has its tid.
  void describe_process(v1::Report& report);
  void describe_heap(v1::Report& report, Deadline deadline);
  void describe_thread(v1::Thread& thread);
  void complete_name(v1::Thread& thread, Address sp);
  void target_has_run();

 private:
  void walk_from(Position position, Deadline deadline, WalkedStack& stack);
  std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames);

  std::vector<std::unique_ptr<Runtime>> runtimes_;
  int irregular_steps_ = 0;  // of the walk in progress
};

}  // namespace epitaph
