// The frames of a report, whose indexes may be invalid.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "schema/signature/rules.h"

namespace epitaph {

// The last part of a path.
std::string_view file_name(std::string_view path);

// "ns::Table::get" for "ns::Table::get(int) const [clone .cold]".
std::string_view without_parameters(std::string_view function);

// These check the index, and return null when there is no such thing.
const v1::Thread* crashed_thread(const v1::Report& report);
const v1::Stack* stack_of(const v1::Report& report, const v1::Thread& thread);
const v1::Stack* stack_of(const v1::Report& report, const v1::Exception& exception);
const v1::Module* module_of(const v1::Report& report, const v1::Frame& frame);

// The function without its parameters, or else "libc.so.6+0x8aeec", or else the address.
std::string frame_name(const v1::Report& report, const v1::Frame& frame);

// Innermost first, less any whose index is invalid. `stack` may be null.
std::vector<const v1::Frame*> frames_of(const v1::Report& report, const v1::Stack* stack);
// Those of the crashed thread, or of the root cause of an uncaught Java exception.
std::vector<const v1::Frame*> crashed_frames(const v1::Report& report);

bool is_java_frame(const v1::Frame& frame);

// What the rules make of a frame.
std::shared_ptr<const Verdict> verdict_on(const v1::Report& report, const v1::Frame& frame,
                                          const Rules& rules);

// Whether a frame says nothing about a bug: it is in a runtime library or the JDK, only passes a
// call on, as a stub does, or only raises an error, as abort and VMError do.
bool is_noise(const v1::Report& report, const v1::Frame& frame,
              const Rules& rules = Rules::built_in());

}  // namespace epitaph
