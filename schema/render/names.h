// The words for a report's parts, the same in every output. Results are not escaped for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

// "signal", "native_oom" and so on; empty when unspecified or unknown.
std::string kind_name(v1::Report::Kind kind);

// "SIGSEGV", "Stack overflow" and so on. Groups' signatures hold these words, so they must not
// change.
std::string what_happened(const v1::Report& report);

// "2025-11-19T10:58:56.000123Z"
std::string rfc3339(int64_t time_us);

// "1.5 GiB"
std::string byte_size(uint64_t bytes);

// The last part of a path.
std::string_view file_name(std::string_view path);

// "ns::Table::get" for "ns::Table::get(int) const [clone .cold]".
std::string_view without_parameters(std::string_view function);

// These three check the index, and return null when there is no such thing.
const v1::Thread* crashed_thread(const v1::Report& report);
const v1::Stack* stack_of(const v1::Report& report, const v1::Thread& thread);
const v1::Module* module_of(const v1::Report& report, const v1::Frame& frame);

// The function without its parameters, or else "libc.so.6+0x8aeec", or else the address.
std::string frame_name(const v1::Report& report, const v1::Frame& frame);

// The crashed thread's frames, innermost first, less any whose index is invalid.
std::vector<const v1::Frame*> crashed_frames(const v1::Report& report);

bool is_java_frame(const v1::Frame& frame);

// Whether a frame is Java code of the JDK's own.
bool is_jdk_frame(const v1::Frame& frame);

// Whether a frame is in the C or C++ runtime, only passes a call on, as a stub does, or only raises
// an error, as abort and VMError do.
bool is_system_frame(const v1::Report& report, const v1::Frame& frame);

// The crashed thread's innermost frame that is known and not a system frame, or else its innermost.
// Null when it has no frames.
const v1::Frame* culprit_frame(const v1::Report& report);

}  // namespace epitaph
