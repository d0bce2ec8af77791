// A look reads a client that goes on running, in a fork of the daemon. It stops no thread.
#pragma once

#include "handler/worker/job.h"

namespace epitaph {

struct LookOrder {
  bool stacks = false;
  bool heap = false;
  // It waits for the process to be killed, and holds its memory for as long as it takes to read it.
  bool after_kill = false;
};

// What any such fork does first. Returns the subject that comes on `channel`.
Subject begin_look(int channel);

// It answers with the clock_t of its CPU time and, if it could
// read the process, a checkpoint: the JVM's facts, the parts of the memory, and what was ordered.
// Nothing in it is masked.
[[noreturn]] void run_look(int channel, LookOrder order);

}  // namespace epitaph
