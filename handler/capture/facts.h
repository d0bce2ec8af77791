// Parts of a report that need no Target, for the record of a process that is gone.
#pragma once

#include <cstdint>
#include <string>

#include "handler/arch/signal_info.h"
#include "handler/target/target.h"

namespace epitaph {

namespace v1 {
class Report;
class Signal;
class Thread;
}  // namespace v1

// Sets the format version, the id and the present time.
void start_report(const std::string& id, v1::Report& report);

// Describes the machine that this runs on.
void add_host(v1::Report& report);

// Adds the WHOLE environment: the report must pass through a Redactor afterwards.
void add_process(const ProcessFacts& facts, v1::Report& report);
void add_memory(const MemoryFacts& facts, v1::Report& report);

void add_signal(const SignalInfo& info, int32_t tid, v1::Signal& signal);
void add_registers(const Registers& registers, v1::Thread& thread);

}  // namespace epitaph
