// One death makes one report, however many threads and triggers it has. The first is its cause.
#pragma once

#include "client/safe/request.h"

namespace epitaph::client {

// Returns when the caller should go on dying. A thread that is not the first is noted, and waits
// until the first has had the time to end the process.
void report_crash(const Incident& incident);

bool crash_reported();
// Returns when no report is being made.
void wait_for_report();

// For a thread that is about to end the process. If HotSpot's error reporter has been running, says
// farewell and returns true.
bool finish_vm_crash();

// For a thread that is about to end the process in an ordinary way, which must not hide a crash.
void yield_to_crash();

int report_snapshot(const char* reason, const handoff::Context& caller);

// For a service that runs on. Returns whether a handler was asked.
bool report_and_go_on(const Incident& incident, uint32_t lock_wait_ms);
// The same for what may come thousands of times, of which only a few are asked for.
void report_sparingly(const Incident& incident);

}  // namespace epitaph::client
