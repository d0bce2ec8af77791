#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "handler/target/registers.h"
#include "handler/unwind/frame.h"
#include "handler/unwind/jvm_facts.h"
#include "schema/base/deadline.h"

namespace epitaph {

class Memory;
class Modules;

// Walks the stacks of one target, native and Java frames together. Belongs to one thread.
// It remembers what it has read.
class Unwinder {
 public:
  // Reads only what does not change while a JVM runs, so the target need not be stopped yet.
  // `memory` and `modules` outlive the Unwinder.
  Unwinder(Cpu cpu, Memory& memory, Modules& modules);
  ~Unwinder();

  // `tid` is the thread's id as the target sees it. `interrupted` is false when the pc of
  // `registers` is a return address. Reuses the storage of `stack`.
  void walk(int32_t tid, const Registers& registers, bool interrupted, Deadline deadline,
            WalkedStack& stack);

  // Forgets what may have changed, for a target that has run and whose modules are up to date.
  // Frames of earlier walks become invalid.
  void target_has_run();

  // Nothing when the target has no JVM.
  std::optional<JvmFacts> jvm();

  // Nothing when the thread is not the JVM's. `sp` is in its stack.
  std::optional<JavaThreadFacts> java_thread(int32_t tid, Address sp = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace epitaph
