#pragma once

#include <string_view>

namespace epitaph {
namespace v1 {
class Report;
}

// For an OutOfMemoryError that the first thread is constructing, whose message is not yet set.
// Gives the report one from where it is thrown. False if that shows no lack of memory, as when a
// program makes such an error for later, or copies one.
bool name_constructed_oom(v1::Report& report);

// For an OutOfMemoryError: the file that the Flight Recorder writes as the JVM ends, by the crash
// log if there is one, and otherwise by the JVM's options.
void name_flight_recording(std::string_view log, v1::Report& report);

}  // namespace epitaph
