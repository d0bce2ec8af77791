// What a fault's instruction accessed, and what the registers point into, as text and as JSON.
#pragma once

#include <string>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

class JsonWriter;
class Page;

// "libz.so.1+0x1f20", "the stack of thread 12"
std::string pointee_text(const v1::Pointee& pointee);

// "a read of 4 bytes at 0x8 (rdi + 0x8), where nothing is mapped". Empty without an access.
std::string access_text(const v1::Signal& signal);

// One line for each place, with the registers that point into it.
void print_pointees(Page& page, const v1::Thread& thread);

// These add members to the object of a signal, and of a thread.
void put_fault_evidence(JsonWriter& json, const v1::Signal& signal);
void put_pointees(JsonWriter& json, const v1::Thread& thread);

}  // namespace epitaph
