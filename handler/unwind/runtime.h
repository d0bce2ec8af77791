#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "handler/target/vital_addresses.h"
#include "handler/unwind/locks.h"
#include "handler/unwind/memory_layout.h"
#include "handler/unwind/stepper.h"
#include "schema/base/deadline.h"

namespace epitaph {

namespace v1 {
class Report;
class Thread;
}  // namespace v1
class Memory;
class Modules;
struct Thread;

// One kind of code in a target: how its frames are walked, and what it knows about the threads and
// the process. Belongs to one thread.
class Runtime : public Stepper {
 public:
  // Comes before each thread's steps. `tid` is as the target sees it.
  virtual void begin_thread(int32_t /*tid*/) {}
  // Or this, for a stack as it once stood at a call. What is known of its thread now is no help.
  virtual void begin_past_stack() {}

  // Whether the frame at `position` is this runtime's to step through.
  virtual bool owns(const Position& position) = 0;
  // Whether a step of its own may end lower on the stack than it began.
  virtual bool switches_stacks() const { return false; }
  // Why another runtime's step cannot have been right, if the runtime's own records show that.
  virtual std::optional<Stop> check_step(const Position& /*caller*/) { return std::nullopt; }
  // The walk is about to end for `stop`. If the runtime knows of a frame above `sp`, this moves
  // `position` there and returns true.
  virtual bool resume(Position& /*position*/, Address /*sp*/, Stop /*stop*/) { return false; }

  // For a thread without registers: moves `position` to the innermost frame that the runtime has a
  // record of, and returns whether there is one.
  virtual bool start_from_records(Position& /*position*/) { return false; }
  // Those that it has records of, which outlast a thread that was killed.
  virtual void list_threads(std::vector<int32_t>& /*tids*/) {}
  // The thread for which another, with these registers, announces an OutOfMemoryError.
  virtual std::optional<int32_t> thread_out_of_memory(const Registers& /*registers*/,
                                                      std::string_view /*message*/) {
    return std::nullopt;
  }

  virtual void locate_memory(MemoryLayout& /*layout*/, Deadline /*deadline*/) {}
  virtual std::optional<VitalAddresses> locate_vitals() { return std::nullopt; }
  virtual void describe_process(v1::Report& /*report*/) {}
  // What fills its heap. That takes far longer than the stacks, so few reports ask.
  virtual void describe_heap(v1::Report& /*report*/, Deadline /*deadline*/) {}
  virtual void describe_thread(v1::Thread& /*thread*/) {}
  // The thread has only the kernel's name, which may be cut short. `sp` is in its stack, or null.
  virtual void complete_name(v1::Thread& /*thread*/, Address /*sp*/) {}

  // Adds what threads wait for, unless the graph says so already. `threads` are all the target's.
  virtual void add_waits(std::span<const Thread* const> threads, const LockLimits& limits,
                         LockGraph& graph) = 0;
  // Fills `stack` if `tid` is that of an unmounted thread in the graph that it has added to.
  virtual void walk_unmounted(int32_t /*tid*/, WalkedStack& /*stack*/) {}

  // Forgets what may have changed. Frames of earlier walks become invalid.
  virtual void target_has_run() = 0;
};

// Each returns null when the target has no such runtime. `memory` and `modules` outlive it.
std::unique_ptr<Runtime> detect_hotspot(Cpu cpu, Memory& memory, Modules& modules);
// Owns every frame.
std::unique_ptr<Runtime> detect_native(Cpu cpu, Memory& memory, Modules& modules);

}  // namespace epitaph
